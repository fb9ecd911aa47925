/* perf_event_open and its ring buffer. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hwcount.h"

int hwc_event_open(const void *attr, int pid, int cpu, int group)
{
    long event = syscall(SYS_perf_event_open, attr, pid, cpu, group, PERF_FLAG_FD_CLOEXEC);
    return event < 0 ? -errno : (int)event;
}

int hwc_ring_map(struct hwc_ring *ring, int event, size_t data_size)
{
    void *mapping =
        mmap(NULL, getpagesize() + data_size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    *ring = (struct hwc_ring){mapping, data_size};
    return 0;
}

void hwc_ring_unmap(struct hwc_ring *ring)
{
    if (ring->mapping)
        munmap(ring->mapping, getpagesize() + ring->data_size);
    ring->mapping = NULL;
}

size_t hwc_ring_drain(struct hwc_ring *ring, char *out)
{
    struct perf_event_mmap_page *control = ring->mapping;
    const char *data = (const char *)ring->mapping + getpagesize();
    /* Acquire: the records are written before the head moves. Release: we have copied them
     * before the kernel may reuse their room. */
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    size_t length = head - control->data_tail, start = control->data_tail % ring->data_size;
    size_t before_wrap = length < ring->data_size - start ? length : ring->data_size - start;
    memcpy(out, data + start, before_wrap);
    memcpy(out + before_wrap, data, length - before_wrap);
    __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
    return length;
}
