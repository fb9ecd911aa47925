/* The counters of one thread, and its totals for a region. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "../counts/kinds.h"

enum { HWC_ATTR_SIZE = 96, HWC_MAX_GROUP = 32 };

enum hwc_read_method {
    HWC_READ_PERF,   /* a perf event: with rdpmc where the kernel allows it, or else with read() */
    HWC_READ_RUSAGE, /* getrusage, or the thread's CPU clock */
    HWC_READ_MODEL   /* a request to the counting model */
};
enum hwc_usage_figure {
    HWC_USAGE_CPU_TIME,
    HWC_USAGE_FAULTS,
    HWC_USAGE_MINOR_FAULTS,
    HWC_USAGE_MAJOR_FAULTS,
    HWC_USAGE_SWITCHES
};
/* What one counter counts, and how it is read. The members of a group are adjacent, have the same
 * method, and are read together. */
struct hwc_counter_spec {
    enum hwc_read_method method;
    uint32_t group_size;          /* at the first member of a group; 0 at the others */
    enum hwc_usage_figure figure; /* for HWC_READ_RUSAGE */
    char attr[HWC_ATTR_SIZE];     /* for HWC_READ_PERF: a struct perf_event_attr */
    enum count_kind kind;         /* these two are for HWC_READ_MODEL */
    struct model_settings settings;
};

/* Counters of the calling thread, which alone may read them. */
struct hwc_counters;
int hwc_counters_open(struct hwc_counters **out, const struct hwc_counter_spec *specs,
                      size_t count);
void hwc_counters_close(struct hwc_counters *counters);

/* A reading is the monotonic clock, then each counter's count, time enabled and time running. */
enum { HWC_CLOCK_WORDS = 1, HWC_COUNTER_WORDS = 3 };
/* Returns -ECHILD if the counters were opened before a fork, and so are the parent's. */
int hwc_counters_read(struct hwc_counters *counters, uint64_t *reading);
/* Returns how many reads of a perf group have needed a system call. */
uint64_t hwc_counters_system_reads(const struct hwc_counters *counters);
uint64_t hwc_reference_ticks(void);

/* One thread's totals for one region. When a region is inside itself, the outermost visit counts.
 * A visit that is never left loses only its own counts. Each visit has a hold on the model, if the
 * counters need that, and then the model must be paused for these calls. */
struct hwc_region {
    struct hwc_counters *counters;
    uint64_t calls;
    uint64_t *total;  /* laid out as a reading; the caller owns it */
    uint64_t *visits; /* for each that is under way, the total at its start less the reading then */
    size_t depth, room;
    unsigned
        holding_generation; /* 1 + the forks before its holds were taken, or 0 if it has none */
    uint64_t changes;       /* a sequence lock: odd while `calls` and `total` are being updated */
};
int hwc_region_enter(struct hwc_region *region);
/* Returns -EINVAL if no visit is under way. */
int hwc_region_leave(struct hwc_region *region);
/* Copies the total, and returns the number of calls in it. Any thread may call this. */
uint64_t hwc_region_read(const struct hwc_region *region, uint64_t *total, size_t words);
/* Forgets the visits that are under way. */
void hwc_region_close(struct hwc_region *region);
