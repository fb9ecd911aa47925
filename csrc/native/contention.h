/* Counts what other threads were doing to the cache line of each sampled access. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* The part of a sampled access that lies on one cache line. */
struct hwc_line_access {
    int64_t time;
    /* Its burst: the time in which its thread keeps reading, or keeps writing, this line. */
    int64_t burst_start, burst_end;
    int32_t line, thread, sample;
    uint8_t first_byte, last_byte, writes;
};

/* When threads were on a CPU. Those of thread t are first[t] to first[t + 1] - 1, by time. */
struct hwc_run_intervals {
    const int64_t *first, *start, *end;
};

/* Counts of the samples before and after an access on its line. Another thread's sample counts
 * only if one of the two accesses writes, and that thread is on a CPU at this access's moment. */
struct hwc_neighbour_counts {
    float span_ns;       /* from the first sample looked at to the last */
    uint8_t contenders;  /* other threads' samples whose burst spans that moment */
    uint8_t overlapping; /* other threads' samples that share a byte with the access */
    uint8_t repeats;     /* other samples of its own thread on these bytes */
    uint8_t near_contenders[2], near_overlapping[2]; /* the same, within each of `near_ns` */
};

/* Fills in `counts` for each of `accesses`, which are sorted by line and then by time. It looks at
 * `reach` accesses each way. That is at most 127, so that a count fits in a byte. */
void hwc_count_neighbours(const struct hwc_line_access *accesses, size_t count, size_t reach,
                          const int64_t near_ns[2], const struct hwc_run_intervals *intervals,
                          struct hwc_neighbour_counts *counts);
