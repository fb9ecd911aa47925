/* One spin lock and the data it guards are in one line, with work between the turns. */
#include "layouts.h"

#include <stdatomic.h>

struct best {
    atomic_int busy;
    long tried;
    uint64_t score;
};

static _Alignas(64) struct best best;

static long search(struct job job)
{
    uint64_t score = seed_for(job.id);
    unsigned turns = 0;
    for (long i = 0; i < job.steps; i++) {
        score = scramble(score, 40);
        while (atomic_exchange_explicit(&best.busy, 1, memory_order_acquire))
            while (atomic_load_explicit(&best.busy, memory_order_relaxed))
                keep_waiting(&turns);
        best.tried++;
        if (score > best.score)
            best.score = score;
        atomic_store_explicit(&best.busy, 0, memory_order_release);
    }
    return score;
}

int main(int argc, char **argv) { run_threads(search, job_from(argc, argv, 1800000)); }
