/* For each sampled touch of a line, what other threads were doing to that line at the time. */
#include <stdbool.h>

#include "hwcount.h"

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

static struct hwc_evidence weigh(const struct hwc_touch *touches, size_t index, size_t low,
                                 size_t high, const struct hwc_stints *stints,
                                 struct answer *answers)
{
    const struct hwc_touch touch = touches[index];
    struct hwc_evidence evidence = {0};
    for (size_t at = low; at < high; at++) {
        const struct hwc_touch *other = &touches[at];
        bool overlaps = (other->first <= touch.last) & (touch.first <= other->last);
        if (other->thread == touch.thread) {
            evidence.repeats += overlaps & (other->sample != touch.sample);
            continue;
        }
        bool at_work = (other->spell_start <= touch.time) & (touch.time <= other->spell_end);
        if (!(touch.writes | other->writes) || !(at_work | overlaps))
            continue;
        struct answer *answer = &answers[other->thread % REMEMBERED_THREADS];
        if (answer->touch != index + 1 || answer->thread != other->thread)
            *answer = (struct answer){index + 1, other->thread,
                                      running_at(stints, other->thread, touch.time)};
        if (!answer->running)
            continue;
        evidence.overlapping += overlaps;
        evidence.rivals += at_work;
    }
    return evidence;
}

void hwc_weigh_touches(const struct hwc_touch *touches, size_t count, size_t reach,
                       const struct hwc_stints *stints, struct hwc_evidence *evidence)
{
    struct answer answers[REMEMBERED_THREADS] = {{0}};
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && touches[end].line == touches[start].line)
            end++;
        for (size_t index = start; index < end; index++)
            evidence[index] = weigh(touches, index, index - start > reach ? index - reach : start,
                                    end - index > reach ? index + reach + 1 : end, stints, answers);
    }
}
