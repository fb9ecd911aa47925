/* The signal source: a timer on each thread's user time, whose handler writes what perf would have
 * into a ring that looks like perf's. Every process of the run writes to the one ring. */
#pragma once
#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "profiler.h"
#include "signal_ring.h"

/* Programs count their own real-time signals up from the first, or take the very last. */
#define SAMPLE_SIGNAL (SIGRTMAX - 3)

/* The first page of the ring. */
struct channel {
    struct perf_event_mmap_page control;
    uint64_t locked_at; /* the time at which a writer took the lock, or 0 */
    uint64_t lost;      /* records */
    unsigned missed;    /* a set of HWC_THREAD_ bits */
};

/* Whether it came from a timer of `channel_start_timer` in this binary. */
bool channel_owns(const siginfo_t *signal);
/* Returns the kernel's id for the timer, or -1. `ids` are the thread's as hwcount knows them. */
int channel_start_timer(struct channel *channel, int tid, struct thread_ids ids);
void channel_stop_timer(int timer);

/* These are async-signal-safe. The first three each write a record about the calling thread. */
void channel_sample(struct channel *channel, const siginfo_t *signal, const void *context);
void channel_fork(struct channel *channel, struct thread_ids ids, int parent);
void channel_exec(struct channel *channel, struct thread_ids ids);
void channel_miss_thread(struct channel *channel, unsigned why);
