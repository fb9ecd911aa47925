/* perf_event_open and its ring buffer. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "event.h"

int hwc_event_open(const void *attr, int pid, int cpu, int group)
{
    long event = syscall(SYS_perf_event_open, attr, pid, cpu, group, PERF_FLAG_FD_CLOEXEC);
    return event < 0 ? -errno : (int)event;
}

static int map(void **place, size_t size, int event, size_t offset)
{
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, event, offset);
    *place = mapping == MAP_FAILED ? NULL : mapping;
    return *place ? 0 : -errno;
}

int hwc_ring_map(struct hwc_ring *ring)
{
    size_t size = getpagesize() + ring->data_size;
    int error = map(&ring->mapping, size, ring->event, 0);
    if (error || !ring->aux_size)
        return error;
    struct perf_event_mmap_page *control = ring->mapping;
    control->aux_offset = size;
    control->aux_size = ring->aux_size;
    return map(&ring->aux, ring->aux_size, ring->event, size);
}

void hwc_ring_unmap(struct hwc_ring *ring)
{
    if (ring->aux)
        munmap(ring->aux, ring->aux_size);
    if (ring->mapping)
        munmap(ring->mapping, getpagesize() + ring->data_size);
    ring->mapping = ring->aux = NULL;
}
