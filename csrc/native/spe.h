/* Decoding the packets of Arm's Statistical Profiling Extension. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* One sampled operation. `context`, `source` and `operation` are -1 if it has no such packet.
 * `operation` is that of a load or a store. */
struct hwc_spe_record {
    uint64_t ticks, ip, address, events;
    int32_t latency, context, source, operation;
};

/* Returns how many records there are, and stores as many as there is room for. */
size_t hwc_spe_decode(const uint8_t *bytes, size_t size, struct hwc_spe_record *records,
                      size_t room);
