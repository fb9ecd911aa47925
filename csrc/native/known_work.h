/* Work whose counts, misses or sharing are known, against which hwcount checks the hardware. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* known_loops.c */
enum {
    HWC_LOOP_MIX,
    HWC_LOOP_ADDITIONS,
    HWC_LOOP_COIN,
    HWC_LOOP_SCALARS,
    HWC_LOOP_VECTORS,
    HWC_LOOP_PAGES
};
int hwc_known_loop(int loop, uint64_t rounds);
/* Follows a chain, and returns the link that it reaches. A chain is a cycle of links, each of which
 * starts with the address of the next. */
void *hwc_chase(void *link, uint64_t rounds);
/* Evicts the line at each stride from every cache. */
void hwc_flush(char *memory, size_t size, size_t stride);

/* known_misses.c */
enum { HWC_KNOWN_MISS_STRIDE = 1024 };
/* Loads and stores a byte at each stride of `zeros`, having evicted its line first. Returns the
 * number of loads. */
uint64_t hwc_known_misses(char *zeros, size_t size, size_t rounds);

/* known_sharing.c */
/* In each round one thread writes to every link, and then the other reads them. */
int hwc_hand_over(void *chain, uint64_t links, uint64_t rounds, int caller_writes, int other_cpu);
enum {
    HWC_TALLIES_PACKED,
    HWC_TALLIES_PADDED,
    /* They are padded, but the second thread reads the word after the first one's counter, about
     * 100 times a second. */
    HWC_TALLIES_SELDOM_READ
};
/* Two threads each increment a counter of their own, for this much CPU time. It fails with EBUSY if
 * that took so long that they may not have run side by side. */
int hwc_known_sharing(int tallies, int milliseconds, int first_cpu, int second_cpu);
