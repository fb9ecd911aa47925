/* All threads add to random bins of one large histogram. A bin's last writer is as likely to be
 * another thread when it has a line to itself. */
#include "layouts.h"

#define BINS 1024

static _Alignas(64) long histogram[BINS];

static long sample(struct job job)
{
    uint64_t value = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        value = scramble(value, 2);
        __atomic_fetch_add(&histogram[value % BINS], 1, __ATOMIC_RELAXED);
    }
    return value;
}

int main(int argc, char **argv) { run_threads(sample, job_from(argc, argv, 15000000)); }
