/* Opening and naming perf events. */
#pragma once
#include <stdint.h>

/* Events. `attr` is a struct perf_event_attr. Returns a close-on-exec descriptor. */
int hwc_event_open(const void *attr, int pid, int cpu, int group);

/* A vendor's name for an event, as type, config, config1 and config2. ELIBACC: no libpfm4. */
int hwc_libpfm_encode(const char *name, uint64_t code[4]);
