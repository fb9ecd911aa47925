/* What hwcount and the sampled processes must agree on about the signal source's ring.
 * channel.h has the functions that write to it. */
#pragma once

/* The environment variable that holds the ring's path. */
#define SIGNAL_RING_VARIABLE "HWCOUNT_SIGNAL_RING"

/* The ring is a memory file with one page of control, and then this much for records. */
enum { HWC_SIGNAL_RING_BYTES = 4 << 20 };

/* Why some threads were not sampled. These are bits of a set. */
enum {
    HWC_THREAD_HAS_NO_TIMER = 1,
    HWC_THREAD_BLOCKS_SIGNAL = 2,
    HWC_THREAD_IN_NAMESPACE = 4,
    HWC_THREAD_IS_TRACED = 8
};
