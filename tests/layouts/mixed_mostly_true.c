/* All threads draw tickets from one counter. They seldom count a retry in a packed array. */
#include "layouts.h"

#include <stdatomic.h>

struct client {
    atomic_long retries;
};

static _Alignas(64) atomic_long next_ticket;
static _Alignas(64) struct client clients[MAX_THREADS];

static long draw(struct job job)
{
    uint64_t luck = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        luck = scramble(luck, 2) + next_ticket++;
        if (luck % 64 == 0)
            clients[job.id].retries++;
    }
    return luck;
}

int main(int argc, char **argv) { run_threads(draw, job_from(argc, argv, 8200000)); }
