#pragma once
#include "compiler.h"

/* Returns how many accesses with a permit may pass before the next is sampled, after `so_far` of
 * them. It starts small, so that rare ones weigh rightly too. The longest is a prime, so that it
 * does not keep step with a loop over an array. */
INLINE uint32_t sampling_period(uint64_t so_far)
{
    enum { LONGEST_PERIOD = 4093, PART_OF_COUNT = 8 };
    return so_far / PART_OF_COUNT < LONGEST_PERIOD ? so_far / PART_OF_COUNT : LONGEST_PERIOD;
}
