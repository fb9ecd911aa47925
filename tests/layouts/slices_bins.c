/* Each thread rolls a die, and counts the faces in its own slice of one array on the heap. */
#include "layouts.h"

#define FACES 6

static long roll(struct job job)
{
    unsigned *own = (unsigned *)job.data + job.id * FACES;
    uint64_t die = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        die = scramble(die, 1);
        own[die % FACES]++;
    }
    return own[0];
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 38000000);
    size_t bytes = MAX_THREADS * FACES * sizeof(unsigned);
    unsigned *counts = aligned_alloc(64, bytes);
    job.data = memset(counts, 0, bytes);
    run_threads(roll, job);
    free(counts);
}
