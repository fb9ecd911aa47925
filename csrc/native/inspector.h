/* The inspector copies from live processes what their samples will need once the processes are
 * gone: the code at each sampled address, and the heap blocks that the registers point into.
 * It also copies the stacks of blocked threads.
 * It writes its copies as records, which join perf's in one stream. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "../common/heap_records.h"
#include "held_files.h"
#include "records.h"

enum {
    HWC_RECORD_CODE = 0x4000,
    HWC_RECORD_BLOCK,
    HWC_RECORD_ORIGIN,
    HWC_RECORD_MAPS_LINE,
    HWC_RECORD_THREAD_NAME,
    HWC_RECORD_BLOCKED
};
/* A copy of code has the granule of the sampled address, and one granule on each side. */
enum { HWC_CODE_GRANULE_BYTES = 128, HWC_MAX_MAPS_LINE_BYTES = 4608 };

/* The start of each record. A record that ends in an array is cut short to what the array holds,
 * and `record_size` is always a multiple of 8. */
struct hwc_copy_header {
    uint32_t type; /* these three are a struct perf_event_header */
    uint16_t misc, record_size;
    uint32_t pid;
    uint32_t origin; /* of a heap block, or 0 */
    uint64_t time;
};

struct hwc_code_record {
    struct hwc_copy_header header;
    uint64_t address;
    unsigned char code[3 * HWC_CODE_GRANULE_BYTES];
};

/* A heap block that was live at that time. A size of 0 says that the table had none at the address,
 * though a block that was skipped may have been there. */
struct hwc_block_record {
    struct hwc_copy_header header;
    uint64_t address, size;
};

/* A stack from which blocks of that origin were allocated. */
struct hwc_origin_record {
    struct hwc_copy_header header;
    struct heap_snapshot snapshot;
};

/* A new line of /proc/PID/maps. */
struct hwc_maps_line_record {
    struct hwc_copy_header header;
    uint64_t absent_at; /* the last time at which it was not there */
    char line[HWC_MAX_MAPS_LINE_BYTES];
};

struct hwc_thread_name_record {
    struct hwc_copy_header header;
    uint64_t tid;
    char name[16];
};

/* A thread that was blocked in a system call. */
struct hwc_blocked_record {
    struct hwc_copy_header header;
    uint64_t tid, seen_at, pc, sp;
    uint64_t futex; /* the address that it waited on, or 0 */
    unsigned char stack[4096];
};

struct hwc_inspector;
/* With `reads_maps` it copies the mappings and the threads' names too. The format must outlive it.
 */
struct hwc_inspector *hwc_inspector_create(const struct hwc_format *format, int reads_maps);
/* Makes it add to `held` the binaries of other processes that are sampled. */
void hwc_inspector_hold_files(struct hwc_inspector *inspector, struct hwc_held_files *held);
void hwc_inspector_destroy(struct hwc_inspector *inspector);
/* Makes the copies for the samples in `buffer`, which is one round. They stay at `out` until the
 * next call. It fails only for want of memory. */
int hwc_inspect(struct hwc_inspector *inspector, const char *buffer, size_t size, const char **out,
                size_t *out_size);
/* Returns whether some process's memory could not be read for want of permission. */
int hwc_inspector_denied(const struct hwc_inspector *inspector);
/* Returns how many pointers were not looked up, because their round had spent its reads. */
uint64_t hwc_inspector_skipped(const struct hwc_inspector *inspector);
