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

#include "clock.h"
#include "counters.h"
#include "event.h"
#include "user_read.h"

struct counter {
    int event;
    uint32_t group_size; /* 0 unless it leads a group */
    uint64_t account;
    struct perf_event_mmap_page *page;
};

struct hwc_counters {
    unsigned generation;
    size_t count;
    uint64_t system_reads;
    struct counter counters[];
};

/* A forked child shares the parent's events but not their pages, and must touch neither. */
static unsigned generation;
static void forked(void) { generation++; }
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, forked); }

static int open_counter(struct counter *counter, const char *packed, int leader)
{
    struct perf_event_attr attr = {0};
    memcpy(&attr, packed, HWC_ATTR_SIZE);
    counter->account = attr.config;
    if (attr.type == HWC_TYPE_ACCOUNT)
        return 0;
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

int hwc_counters_open(struct hwc_counters **out, const char *attrs, const uint32_t *group_sizes,
                      size_t count)
{
    struct hwc_counters *set = calloc(1, sizeof *set + count * sizeof *set->counters);
    if (!set)
        return -ENOMEM;
    set->generation = generation;
    int error = 0, leader = -1;
    for (; !error && set->count < count; set->count++) {
        struct counter *counter = &set->counters[set->count];
        *counter = (struct counter){.event = -1, .group_size = group_sizes[set->count]};
        error = counter->group_size > HWC_MAX_GROUP || counter->group_size > count - set->count
                    ? -E2BIG
                    : open_counter(counter, attrs + set->count * HWC_ATTR_SIZE,
                                   counter->group_size ? -1 : leader);
        leader = counter->group_size ? counter->event : leader;
    }
    for (struct counter *counter = set->counters; !error && counter < set->counters + count;
         counter++)
        if (counter->group_size && counter->event >= 0 &&
            ioctl(counter->event, PERF_EVENT_IOC_ENABLE, 0))
            error = -errno;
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

static void read_accounts(const struct counter *group, uint64_t *out)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    for (size_t index = 0; index < group->group_size; index++, out += 3) {
        switch (group[index].account) {
        case PERF_COUNT_SW_PAGE_FAULTS: out[0] = usage.ru_minflt + usage.ru_majflt; break;
        case PERF_COUNT_SW_PAGE_FAULTS_MIN: out[0] = usage.ru_minflt; break;
        case PERF_COUNT_SW_PAGE_FAULTS_MAJ: out[0] = usage.ru_majflt; break;
        case PERF_COUNT_SW_CONTEXT_SWITCHES: out[0] = usage.ru_nvcsw + usage.ru_nivcsw; break;
        default: out[0] = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        }
        out[1] = out[2] = 0;
    }
}

static int read_group(struct hwc_counters *set, const struct counter *group, uint64_t *out)
{
    size_t size = group->group_size, index = 0;
    while (index < size && group[index].page &&
           read_in_user_space(group[index].page, out + 3 * index))
        index++;
    if (index == size)
        return 0;
    uint64_t words[3 + HWC_MAX_GROUP];
    set->system_reads++;
    ssize_t length = read(group->event, words, 8 * (3 + size));
    if (length != (ssize_t)(8 * (3 + size)))
        return length < 0 ? -errno : -ENODATA;
    for (index = 0; index < size; index++, out += 3) {
        out[0] = words[3 + index];
        out[1] = words[1];
        out[2] = words[2];
    }
    return 0;
}

int hwc_counters_read(struct hwc_counters *set, uint64_t *reading)
{
    if (set->generation != generation)
        return -ECHILD;
    reading[0] = nanoseconds(CLOCK_MONOTONIC);
    int error = 0;
    for (size_t index = 0; !error && index < set->count; index += set->counters[index].group_size) {
        if (set->counters[index].event < 0)
            read_accounts(&set->counters[index], reading + 1 + 3 * index);
        else
            error = read_group(set, &set->counters[index], reading + 1 + 3 * index);
    }
    return error;
}

int hwc_region_enter(struct hwc_region *region)
{
    size_t words = 1 + 3 * region->counters->count;
    if (region->depth == region->room) {
        uint64_t *visits = realloc(region->visits, 8 * words * (2 * region->room + 1));
        if (!visits)
            return -ENOMEM;
        region->visits = visits;
        region->room = 2 * region->room + 1;
    }
    uint64_t *visit = region->visits + words * region->depth;
    int error = hwc_counters_read(region->counters, visit);
    if (error)
        return error;
    for (size_t index = 0; index < words; index++)
        visit[index] = region->total[index] - visit[index];
    region->depth++;
    return 0;
}

int hwc_region_leave(struct hwc_region *region)
{
    if (!region->depth)
        return -EINVAL;
    size_t words = 1 + 3 * region->counters->count;
    uint64_t now[words], *visit = region->visits + words * --region->depth;
    int error = hwc_counters_read(region->counters, now);
    if (error)
        return error;
    __atomic_store_n(&region->changes, region->changes + 1, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    for (size_t index = 0; index < words; index++)
        __atomic_store_n(&region->total[index], visit[index] + now[index], __ATOMIC_RELAXED);
    __atomic_store_n(&region->calls, region->calls + 1, __ATOMIC_RELAXED);
    __atomic_store_n(&region->changes, region->changes + 1, __ATOMIC_RELEASE);
    return 0;
}

uint64_t hwc_region_read(const struct hwc_region *region, uint64_t *total, size_t words)
{
    for (;; sched_yield()) {
        uint64_t before = __atomic_load_n(&region->changes, __ATOMIC_ACQUIRE);
        uint64_t calls = __atomic_load_n(&region->calls, __ATOMIC_RELAXED);
        for (size_t index = 0; index < words; index++)
            total[index] = __atomic_load_n(&region->total[index], __ATOMIC_RELAXED);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (before % 2 == 0 && before == __atomic_load_n(&region->changes, __ATOMIC_RELAXED))
            return calls;
    }
}

void hwc_region_close(struct hwc_region *region)
{
    free(region->visits);
    region->visits = NULL;
    region->depth = region->room = 0;
}
