/* Perf events and their ring buffers. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* `attr` is a struct perf_event_attr. Returns a close-on-exec descriptor. */
int hwc_event_open(const void *attr, int pid, int cpu, int group);

/* The ring buffer of one event, with an AUX area if aux_size is not 0. The descriptor stays the
 * caller's. */
struct hwc_ring {
    int event, cpu;
    size_t data_size, aux_size;
    void *mapping, *aux;
    int was_full; /* when the drainer last found anything in it */
    /* The kernel disables these when the AUX area fills, and the drainer enables them again. */
    const int *aux_events;
    size_t aux_event_count;
    int restarts_due; /* how many more rounds are to enable them */
};
int hwc_ring_map(struct hwc_ring *ring);
/* Call it even if hwc_ring_map has failed. */
void hwc_ring_unmap(struct hwc_ring *ring);
