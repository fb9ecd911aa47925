/* For each sampled touch of a line, what other threads were doing to that line at the time. */
#include <stdbool.h>
#include <stdlib.h>

#include "contention.h"

enum { REMEMBERED_THREADS = 64 };

/* Whether each thread was on a CPU at the moment of one touch; `touch` is its index + 1. */
struct answer {
    size_t touch;
    int32_t thread;
    bool running;
};

static bool running_at(const struct hwc_stints *stints, int32_t thread, int64_t time)
{
    int64_t low = stints->first[thread], high = stints->first[thread + 1], first = low;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (stints->start[middle] <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low > first && time <= stints->end[low - 1];
}

struct scales {
    const struct hwc_touch *touches;
    const int64_t *nearness;
    const struct hwc_stints *stints;
    struct answer answers[REMEMBERED_THREADS];
};

static bool was_running(struct scales *scales, int32_t thread, size_t index)
{
    struct answer *answer = &scales->answers[thread % REMEMBERED_THREADS];
    if (answer->touch != index + 1 || answer->thread != thread)
        *answer = (struct answer){index + 1, thread,
                                  running_at(scales->stints, thread, scales->touches[index].time)};
    return answer->running;
}

/* A sample's touches lie together, and it counts once however many they are. */
static bool is_new(int32_t *last_counted, int32_t sample, bool counts)
{
    bool fresh = counts & (*last_counted != sample);
    *last_counted = counts ? sample : *last_counted;
    return fresh;
}

static struct hwc_evidence weigh(struct scales *scales, size_t index, size_t low, size_t high)
{
    const struct hwc_touch *touches = scales->touches, touch = touches[index];
    struct hwc_evidence evidence = {.span = touches[high - 1].time - touches[low].time};
    int32_t last_repeat = -1, last_rival = -1, last_overlap = -1;
    for (const struct hwc_touch *other = touches + low; other < touches + high; other++) {
        bool overlaps = (other->first <= touch.last) & (touch.first <= other->last);
        if (other->thread == touch.thread) {
            evidence.repeats +=
                is_new(&last_repeat, other->sample, overlaps & (other->sample != touch.sample));
            continue;
        }
        if (!(touch.writes | other->writes) || !was_running(scales, other->thread, index))
            continue;
        bool at_work = (other->spell_start <= touch.time) & (touch.time <= other->spell_end);
        bool rival = is_new(&last_rival, other->sample, at_work);
        bool overlapping = is_new(&last_overlap, other->sample, overlaps);
        evidence.rivals += rival;
        evidence.overlapping += overlapping;
        for (int scale = 0; scale < 2; scale++)
            if (llabs(other->time - touch.time) <= scales->nearness[scale]) {
                evidence.near_rivals[scale] += rival;
                evidence.near_overlapping[scale] += overlapping;
            }
    }
    return evidence;
}

void hwc_weigh_touches(const struct hwc_touch *touches, size_t count, size_t reach,
                       const int64_t nearness[2], const struct hwc_stints *stints,
                       struct hwc_evidence *evidence)
{
    struct scales scales = {.touches = touches, .nearness = nearness, .stints = stints};
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && touches[end].line == touches[start].line)
            end++;
        for (size_t index = start; index < end; index++)
            evidence[index] = weigh(&scales, index, index - start > reach ? index - reach : start,
                                    end - index > reach ? index + reach + 1 : end);
    }
}
