/* A spin barrier: the last thread to arrive starts the next phase, which the others wait for. */
#include "layouts.h"

#include <stdatomic.h>

struct barrier {
    atomic_int arrived;
    atomic_int phase;
};

static _Alignas(64) struct barrier barrier;

static void meet(int threads)
{
    int phase = barrier.phase;
    if (++barrier.arrived == threads) {
        atomic_store_explicit(&barrier.arrived, 0, memory_order_relaxed);
        atomic_store_explicit(&barrier.phase, phase + 1, memory_order_release);
    }
    for (unsigned turns = 0; barrier.phase == phase;)
        keep_waiting(&turns);
}

static long iterate(struct job job)
{
    uint64_t value = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        value = scramble(value, 10);
        meet(job.threads);
    }
    return value;
}

int main(int argc, char **argv) { run_threads(iterate, job_from(argc, argv, 1300000)); }
