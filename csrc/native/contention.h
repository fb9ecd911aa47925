/* What the samples round each access say of its cache line. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Contention. Touches are sorted by line, then time. */
struct hwc_touch {
    int64_t time;
    int64_t spell_start, spell_end; /* while its thread keeps reading, or writing, this line */
    int32_t line, thread, sample;
    uint8_t first, last, writes; /* first and last are bytes of the line */
};
/* When threads were on a CPU. Those of thread t are first[t] to first[t + 1] - 1, by time. */
struct hwc_stints {
    const int64_t *first, *start, *end;
};
/* What the samples round a touch say of it. Another thread's touch counts only if one of the two
 * writes, and that thread is on a CPU at this one's moment. */
struct hwc_evidence {
    float span;          /* nanoseconds from the first sample looked at to the last */
    uint8_t rivals;      /* those whose spell spans that moment */
    uint8_t overlapping; /* those that share a byte with it */
    uint8_t repeats;     /* other samples of its own thread on these bytes */
    uint8_t near_rivals[2], near_overlapping[2]; /* the same, within each of `nearness` */
};
/* Looks `reach` touches each way, 127 at most. */
void hwc_weigh_touches(const struct hwc_touch *touches, size_t count, size_t reach,
                       const int64_t nearness[2], const struct hwc_stints *stints,
                       struct hwc_evidence *evidence);
