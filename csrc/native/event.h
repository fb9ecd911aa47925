/* Perf events and their ring buffers. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Events. `attr` is a struct perf_event_attr. Returns a close-on-exec descriptor. */
int hwc_event_open(const void *attr, int pid, int cpu, int group);

/* A vendor's name for an event, as type, config, config1 and config2. ELIBACC: no libpfm4. */
int hwc_libpfm_encode(const char *name, uint64_t code[4]);

/* The ring buffer of one event, with an AUX area if aux_size is not 0. The descriptor stays the
 * caller's. Unmap it even if mapping fails. */
struct hwc_ring {
    int event, cpu;
    size_t data_size, aux_size;
    void *mapping, *aux;
    int was_full; /* when the pump last found anything in it */
    /* The kernel disables these when the AUX area fills, and the pump enables them again. */
    const int *aux_events;
    size_t aux_event_count;
    int restarts_due;
};
int hwc_ring_map(struct hwc_ring *ring);
void hwc_ring_unmap(struct hwc_ring *ring);
