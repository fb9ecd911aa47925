/* A histogram with a column for each thread, so that every line holds a bin of them all. */
#include "layouts.h"

#define BINS 16

static _Alignas(64) long counts[BINS][MAX_THREADS];

static long tally(struct job job)
{
    uint64_t value = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        value = scramble(value, 1);
        counts[value % BINS][job.id]++;
    }
    return counts[0][job.id];
}

int main(int argc, char **argv) { run_threads(tally, job_from(argc, argv, 10000000)); }
