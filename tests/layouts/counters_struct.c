/* Each thread counts its traffic in its own element of a global array of structs. */
#include "layouts.h"

#include <stdatomic.h>

struct traffic {
    atomic_long packets;
    atomic_long bytes;
};

static _Alignas(64) struct traffic traffic[MAX_THREADS];

static long receive(struct job job)
{
    uint64_t packet = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        packet = scramble(packet, 4);
        atomic_fetch_add(&traffic[job.id].packets, 1);
        atomic_fetch_add(&traffic[job.id].bytes, packet % 1500);
    }
    return traffic[job.id].bytes;
}

int main(int argc, char **argv) { run_threads(receive, job_from(argc, argv, 4400000)); }
