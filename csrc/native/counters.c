/* Counters of the calling thread, read without a system call where the kernel allows. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "../common/compiler.h"
#include "clock.h"
#include "counters.h"
#include "event.h"
#include "model_calls.h"
#include "user_read.h"

struct counter {
    enum hwc_read_method method;
    uint32_t group_size; /* 0 unless it leads a group */
    enum hwc_usage_figure figure;
    enum count_kind kind;
    int event;                         /* the perf descriptor, or -1 */
    struct perf_event_mmap_page *page; /* NULL if only read() can read it */
};

struct hwc_counters {
    unsigned generation;
    size_t count;
    uint64_t system_reads;
    bool is_modelled;
    struct model_settings settings;
    struct counter counters[];
};

/* A forked child shares the parent's events but not their pages, and must touch neither. */
static unsigned generation;
static void forked(void) { generation++; }
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, forked); }

static int open_perf_event(struct counter *counter, const struct hwc_counter_spec *spec, int leader)
{
    struct perf_event_attr attr = {0};
    memcpy(&attr, spec->attr, HWC_ATTR_SIZE);
    attr.disabled = leader < 0;
    attr.read_format =
        PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    counter->event = hwc_event_open(&attr, 0, -1, leader);
    if (counter->event < 0)
        return counter->event;
    if (attr.type != PERF_TYPE_SOFTWARE) {
        void *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, counter->event, 0);
        counter->page = page == MAP_FAILED ? NULL : page;
    }
    return 0;
}

/* After an error too, `set->count` covers all that needs closing. */
static int add_counters(struct hwc_counters *set, const struct hwc_counter_spec *specs,
                        size_t count)
{
    int leader = -1;
    for (size_t index = 0; index < count; index++) {
        const struct hwc_counter_spec *spec = &specs[index];
        if (spec->group_size > HWC_MAX_GROUP || spec->group_size > count - index)
            return -E2BIG;
        struct counter *counter = &set->counters[set->count++];
        *counter = (struct counter){
            .method = spec->method,
            .group_size = spec->group_size,
            .figure = spec->figure,
            .kind = spec->kind,
            .event = -1,
        };
        if (spec->method == HWC_READ_MODEL) {
            set->is_modelled = true;
            set->settings = spec->settings;
        }
        if (spec->method != HWC_READ_PERF)
            continue;
        bool leads = spec->group_size > 0;
        int error = open_perf_event(counter, spec, leads ? -1 : leader);
        if (error)
            return error;
        if (leads)
            leader = counter->event;
    }
    return 0;
}

static int enable_perf_groups(const struct hwc_counters *set)
{
    for (size_t index = 0; index < set->count; index++) {
        const struct counter *counter = &set->counters[index];
        bool leads = counter->method == HWC_READ_PERF && counter->group_size > 0;
        if (leads && ioctl(counter->event, PERF_EVENT_IOC_ENABLE, 0))
            return -errno;
    }
    return 0;
}

int hwc_counters_open(struct hwc_counters **out, const struct hwc_counter_spec *specs, size_t count)
{
    struct hwc_counters *set = calloc(1, sizeof *set + count * sizeof *set->counters);
    if (!set)
        return -ENOMEM;
    set->generation = generation;
    int error = add_counters(set, specs, count);
    if (!error)
        error = enable_perf_groups(set);
    if (error)
        hwc_counters_close(set);
    else
        *out = set;
    return error;
}

void hwc_counters_close(struct hwc_counters *set)
{
    for (struct counter *counter = set->counters; counter < set->counters + set->count; counter++) {
        if (counter->page && set->generation == generation)
            munmap(counter->page, getpagesize());
        if (counter->event >= 0)
            close(counter->event);
    }
    free(set);
}

uint64_t hwc_counters_system_reads(const struct hwc_counters *set) { return set->system_reads; }

uint64_t hwc_reference_ticks(void) { return read_ticks(); }

static uint64_t usage_figure(const struct rusage *usage, enum hwc_usage_figure figure)
{
    switch (figure) {
    case HWC_USAGE_CPU_TIME: return nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    case HWC_USAGE_FAULTS: return usage->ru_minflt + usage->ru_majflt;
    case HWC_USAGE_MINOR_FAULTS: return usage->ru_minflt;
    case HWC_USAGE_MAJOR_FAULTS: return usage->ru_majflt;
    case HWC_USAGE_SWITCHES: return usage->ru_nvcsw + usage->ru_nivcsw;
    }
    return 0;
}

static void read_rusage_group(const struct counter *group, uint64_t *out)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    for (size_t index = 0; index < group->group_size; index++, out += HWC_COUNTER_WORDS) {
        out[0] = usage_figure(&usage, group[index].figure);
        out[1] = out[2] = 0; /* it is never multiplexed, so it needs no times */
    }
}

/* A thread that the model has lost shows time in which its counters were enabled but did not run.
 */
static void read_model_group(const struct counter *group, uint64_t now, uint64_t *out)
{
    uint64_t counts[COUNT_KINDS];
    struct model_call call = {.request = MODEL_READ, .counts = counts};
    bool is_read = !hwc_model_call(&call);
    for (size_t index = 0; index < group->group_size; index++, out += HWC_COUNTER_WORDS) {
        out[0] = is_read ? counts[group[index].kind] : 0;
        out[1] = is_read ? 0 : now;
        out[2] = 0;
    }
}

static bool read_group_in_user_space(const struct counter *group, uint64_t *out)
{
    for (size_t index = 0; index < group->group_size; index++, out += HWC_COUNTER_WORDS)
        if (!group[index].page || !read_in_user_space(group[index].page, out))
            return false;
    return true;
}

static int read_perf_group(struct hwc_counters *set, const struct counter *group, uint64_t *out)
{
    if (read_group_in_user_space(group, out))
        return 0;
    struct group_reading {
        uint64_t count, enabled, running, values[HWC_MAX_GROUP];
    } reading;
    size_t size = offsetof(struct group_reading, values) + group->group_size * sizeof(uint64_t);
    set->system_reads++;
    ssize_t length = read(group->event, &reading, size);
    if (length != (ssize_t)size)
        return length < 0 ? -errno : -ENODATA;
    for (size_t index = 0; index < group->group_size; index++, out += HWC_COUNTER_WORDS) {
        out[0] = reading.values[index];
        out[1] = reading.enabled;
        out[2] = reading.running;
    }
    return 0;
}

static size_t reading_words(size_t counters)
{
    return HWC_CLOCK_WORDS + HWC_COUNTER_WORDS * counters;
}

int hwc_counters_read(struct hwc_counters *set, uint64_t *reading)
{
    if (set->generation != generation)
        return -ECHILD;
    reading[0] = nanoseconds(CLOCK_MONOTONIC);
    int error = 0;
    for (size_t index = 0; !error && index < set->count; index += set->counters[index].group_size) {
        const struct counter *group = &set->counters[index];
        uint64_t *out = reading + reading_words(index);
        switch (group->method) {
        case HWC_READ_PERF: error = read_perf_group(set, group, out); break;
        case HWC_READ_RUSAGE: read_rusage_group(group, out); break;
        case HWC_READ_MODEL: read_model_group(group, reading[0], out); break;
        }
    }
    return error;
}

static int hold_model(struct hwc_region *region)
{
    const struct hwc_counters *set = region->counters;
    if (!set->is_modelled || set->generation != generation)
        return 0;
    region->holding_generation = 1 + generation;
    struct model_call call = {.request = MODEL_HOLD, .settings = &set->settings};
    if (hwc_model_call(&call) == -EBUSY) { /* the caches may be those of another region's visit */
        hwc_model_request(MODEL_END_LINGERING);
        hwc_model_call(&call);
    }
    return call.result == -EBUSY ? -EBUSY : 0;
}

/* The region's counters may have been closed. */
static void release_model(const struct hwc_region *region)
{
    if (region->holding_generation == 1 + generation)
        hwc_model_request(MODEL_RELEASE);
}

int hwc_region_enter(struct hwc_region *region)
{
    size_t words = reading_words(region->counters->count);
    if (region->depth == region->room) {
        size_t room = 2 * region->room + 1;
        uint64_t *visits = realloc(region->visits, room * words * sizeof *visits);
        if (!visits)
            return -ENOMEM;
        region->visits = visits;
        region->room = room;
    }
    uint64_t *visit = region->visits + words * region->depth;
    int error = hold_model(region);
    if (error)
        return error;
    if ((error = hwc_counters_read(region->counters, visit))) {
        release_model(region);
        return error;
    }
    for (size_t index = 0; index < words; index++)
        visit[index] = region->total[index] - visit[index];
    region->depth++;
    return 0;
}

int hwc_region_leave(struct hwc_region *region)
{
    if (!region->depth)
        return -EINVAL;
    region->depth--;
    size_t words = reading_words(region->counters->count);
    const uint64_t *visit = region->visits + words * region->depth;
    uint64_t now[words];
    int error = hwc_counters_read(region->counters, now);
    release_model(region);
    if (error)
        return error;
    STORE(region->changes, region->changes + 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    for (size_t index = 0; index < words; index++)
        STORE(region->total[index], visit[index] + now[index]);
    STORE(region->calls, region->calls + 1);
    STORE_RELEASE(region->changes, region->changes + 1);
    return 0;
}

uint64_t hwc_region_read(const struct hwc_region *region, uint64_t *total, size_t words)
{
    for (;; sched_yield()) {
        uint64_t before = LOAD_ACQUIRE(region->changes);
        uint64_t calls = LOAD(region->calls);
        for (size_t index = 0; index < words; index++)
            total[index] = LOAD(region->total[index]);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (before % 2 == 0 && before == LOAD(region->changes))
            return calls;
    }
}

void hwc_region_close(struct hwc_region *region)
{
    for (size_t visit = 0; visit < region->depth; visit++)
        release_model(region);
    free(region->visits);
    region->visits = NULL;
    region->depth = region->room = 0;
}
