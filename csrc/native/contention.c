/* Counts what other threads were doing to the cache line of each sampled access. */
#include <stdbool.h>
#include <stdlib.h>

#include "contention.h"

enum { CACHED_THREADS = 64 };

/* Whether a thread was on a CPU at the moment of one access. */
struct cached_answer {
    size_t access_number; /* the access's index + 1, so that 0 is an empty entry */
    int32_t thread;
    bool running;
};

struct neighbour_search {
    const struct hwc_line_access *accesses;
    const int64_t *near_ns;
    const struct hwc_run_intervals *intervals;
    struct cached_answer cache[CACHED_THREADS];
};

static bool is_running_at(const struct hwc_run_intervals *intervals, int32_t thread, int64_t time)
{
    int64_t first = intervals->first[thread];
    int64_t low = first, high = intervals->first[thread + 1];
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (intervals->start[middle] <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low > first && time <= intervals->end[low - 1];
}

static bool is_running_at_access(struct neighbour_search *search, int32_t thread, size_t index)
{
    struct cached_answer *answer = &search->cache[thread % CACHED_THREADS];
    if (answer->access_number != index + 1 || answer->thread != thread) {
        bool running = is_running_at(search->intervals, thread, search->accesses[index].time);
        *answer = (struct cached_answer){index + 1, thread, running};
    }
    return answer->running;
}

/* Returns whether the sample qualifies and has not been counted yet. A sample counts once however
 * many accesses it has, and they lie together, so it is enough to remember the last one. */
static bool count_once(int32_t *last_counted, int32_t sample, bool qualifies)
{
    bool is_new = qualifies & (*last_counted != sample);
    *last_counted = qualifies ? sample : *last_counted;
    return is_new;
}

/* Compares the access at `index` with those from `low` to `high` - 1. */
static struct hwc_neighbour_counts count_around(struct neighbour_search *search, size_t index,
                                                size_t low, size_t high)
{
    const struct hwc_line_access *accesses = search->accesses;
    const struct hwc_line_access own = accesses[index];
    struct hwc_neighbour_counts counts = {.span_ns = accesses[high - 1].time - accesses[low].time};
    int32_t last_repeat = -1, last_contender = -1, last_overlap = -1;
    for (const struct hwc_line_access *other = accesses + low; other < accesses + high; other++) {
        bool overlaps = (other->first_byte <= own.last_byte) & (own.first_byte <= other->last_byte);
        if (other->thread == own.thread) {
            bool repeats = overlaps & (other->sample != own.sample);
            counts.repeats += count_once(&last_repeat, other->sample, repeats);
            continue;
        }
        if (!(own.writes | other->writes) || !is_running_at_access(search, other->thread, index))
            continue;
        bool in_burst = (other->burst_start <= own.time) & (own.time <= other->burst_end);
        bool new_contender = count_once(&last_contender, other->sample, in_burst);
        bool new_overlap = count_once(&last_overlap, other->sample, overlaps);
        counts.contenders += new_contender;
        counts.overlapping += new_overlap;
        for (int scale = 0; scale < 2; scale++) {
            if (llabs(other->time - own.time) <= search->near_ns[scale]) {
                counts.near_contenders[scale] += new_contender;
                counts.near_overlapping[scale] += new_overlap;
            }
        }
    }
    return counts;
}

void hwc_count_neighbours(const struct hwc_line_access *accesses, size_t count, size_t reach,
                          const int64_t near_ns[2], const struct hwc_run_intervals *intervals,
                          struct hwc_neighbour_counts *counts)
{
    struct neighbour_search search = {
        .accesses = accesses, .near_ns = near_ns, .intervals = intervals};
    size_t line_end = 0;
    for (size_t line_start = 0; line_start < count; line_start = line_end) {
        while (line_end < count && accesses[line_end].line == accesses[line_start].line)
            line_end++;
        for (size_t index = line_start; index < line_end; index++) {
            size_t low = index - line_start > reach ? index - reach : line_start;
            size_t high = line_end - index > reach ? index + reach + 1 : line_end;
            counts[index] = count_around(&search, index, low, high);
        }
    }
}
