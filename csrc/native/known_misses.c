/* Loads and stores that are known to miss, on which the hardware source is tested. */
#include "cache_flush.h"
#include "known_work.h"

enum { BATCH = 64 };

uint64_t hwc_known_misses(char *zeros, size_t size, size_t rounds)
{
    size_t places = size / HWC_KNOWN_MISS_STRIDE / BATCH * BATCH;
    for (size_t round = 0; round < rounds; round++)
        for (size_t first = 0; first < places; first += BATCH) {
            volatile char *batch = zeros + first * HWC_KNOWN_MISS_STRIDE;
            for (size_t index = 0; index < BATCH; index++)
                flush_line(batch + index * HWC_KNOWN_MISS_STRIDE);
            wait_for_flushes();
            /* Each load waits for the one before, in an order that no prefetcher follows. */
            size_t zero = 0;
            for (size_t step = 0; step < BATCH; step++) {
                size_t index = step * (step + 1) / 2 % BATCH;
                zero = batch[index * HWC_KNOWN_MISS_STRIDE + zero];
                batch[index * HWC_KNOWN_MISS_STRIDE] = zero;
            }
        }
    return rounds * places;
}
