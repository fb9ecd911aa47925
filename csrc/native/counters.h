/* The counters of one thread, and its totals for a region. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Counters of the calling thread, which alone may read them. `attrs` holds `count` attrs of
 * HWC_ATTR_SIZE bytes. `group_sizes` is a group's size at its leader, and 0 at the others. An attr
 * of HWC_TYPE_ACCOUNT names a software event to be taken from getrusage, in a group of its kind. */
enum { HWC_ATTR_SIZE = 96, HWC_MAX_GROUP = 32, HWC_TYPE_ACCOUNT = 0x7fffffff };
struct hwc_counters;
int hwc_counters_open(struct hwc_counters **out, const char *attrs, const uint32_t *group_sizes,
                      size_t count);
void hwc_counters_close(struct hwc_counters *counters);
/* A reading is the monotonic clock, then each counter's count, time enabled and time running.
 * ECHILD: they were opened before a fork, and are the parent's. */
int hwc_counters_read(struct hwc_counters *counters, uint64_t *reading);
/* How many reads of a group have needed a system call. */
uint64_t hwc_counters_system_reads(const struct hwc_counters *counters);
uint64_t hwc_reference_ticks(void);

/* One thread's totals for one region. When a region is inside itself, the outermost visit counts.
 * A visit that is never left costs only itself. */
struct hwc_region {
    struct hwc_counters *counters;
    uint64_t calls;
    uint64_t *total;  /* a reading; the caller's */
    uint64_t *visits; /* for each that is under way, the total at its start less the reading then */
    size_t depth, room;
    uint64_t changes; /* odd while `calls` and `total` are being updated */
};
int hwc_region_enter(struct hwc_region *region);
int hwc_region_leave(struct hwc_region *region);
/* Forgets the visits that are under way. */
/* Copies the total, and returns the calls that it holds. Any thread may call it. */
uint64_t hwc_region_read(const struct hwc_region *region, uint64_t *total, size_t words);
void hwc_region_close(struct hwc_region *region);
