/* The regions that a compiled program marks. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "counters.h"

/* The file in which a command's processes keep their regions: this header, and from `blocks_at`
 * blocks of one size, each starting with its kind. Pointers in a block mean something only to the
 * process that took it. */
enum { HWC_MAX_REGION_COUNTERS = 256, HWC_MAX_REGION_NAME = 127 };
enum { HWC_BLOCK_PRIVATE, HWC_BLOCK_ENTRY, HWC_BLOCK_VISITS };
struct hwc_region_log {
    uint64_t blocks_at, block_size, room, taken; /* `taken` passes `room` once it is full */
    int32_t keeps_visits;                        /* their times, in place of counts */
    int32_t failure;                             /* an errno of some thread's counters */
    int32_t out_of_reach;                        /* a process could not map more of the file */
    int32_t other_namespace;                     /* some ids are of another PID namespace */
    int32_t static_program;                      /* its threads are not those of our C library */
    uint32_t counter_count;
    struct hwc_counter_spec counters[];
};
/* When one thread was in one region, if the log keeps visits. */
struct hwc_region_visits {
    uint32_t kind, count;
    uint64_t entry;      /* the number of the block that holds its hwc_region_entry */
    int64_t times[][2]; /* start and end; the end is 0 while the visit is under way */
};
/* One region in one thread. */
struct hwc_region_entry {
    uint32_t kind;
    int32_t pid, tid;
    uint32_t depth, stray_ends, block_number;
    char name[128], thread[16];
    struct hwc_region_entry *next;
    struct hwc_region_visits *visits;
    struct hwc_region region;
    uint64_t total[];
};
