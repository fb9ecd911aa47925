/* The signal source's ring, from hwcount's side. */
#pragma once
#include <stdint.h>

#include "../common/signal_ring.h"
#include "event.h"

/* Starts sampling this process's threads, except the one with the id `unsampled`. It fails with
 * - EBUSY if another ring is sampling them;
 * - EADDRINUSE if the signal has another handler;
 * - ESRCH if /proc is that of another PID namespace. */
int hwc_signals_start(struct hwc_ring *ring, int unsampled);
/* Gives a timer to each thread that is new since the last call. */
void hwc_signals_follow(void);
void hwc_signals_stop(struct hwc_ring *ring);

/* Returns how many records could not be written. */
uint64_t hwc_signals_lost(const struct hwc_ring *ring);
/* Returns why some threads were not sampled, as a set of HWC_THREAD_ bits. */
unsigned hwc_signals_missed(const struct hwc_ring *ring);
