/* Random walks. Each thread's generator and position are its element of one array on the heap. */
#include "layouts.h"

struct walker {
    uint64_t state;
    long position;
    long returns;
};

__attribute__((noipa)) static void step(struct walker *walker)
{
    walker->state = scramble(walker->state, 1);
    walker->position += walker->state >> 63 ? 1 : -1;
    walker->returns += walker->position == 0;
}

static long walk(struct job job)
{
    struct walker *walkers = job.data;
    for (long i = 0; i < job.steps; i++)
        step(&walkers[job.id]);
    return walkers[job.id].returns;
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 34000000);
    struct walker *walkers = aligned_alloc(64, MAX_THREADS * sizeof *walkers);
    for (int id = 0; id < job.threads; id++)
        walkers[id] = (struct walker){.state = seed_for(id)};
    job.data = walkers;
    run_threads(walk, job);
    free(walkers);
}
