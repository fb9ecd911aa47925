/* Each thread counts its own tasks, and now and then adds to a total in the same line. */
#include "layouts.h"

#include <stdatomic.h>

struct worker {
    atomic_int tasks;
};

struct pool {
    atomic_long batches;
    struct worker workers[MAX_THREADS];
};

static _Alignas(64) struct pool pool;

static long run_tasks(struct job job)
{
    uint64_t task = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        task = scramble(task, 3);
        pool.workers[job.id].tasks++;
        if (task % 20 == 0)
            pool.batches++;
    }
    return task;
}

int main(int argc, char **argv) { run_threads(run_tasks, job_from(argc, argv, 7400000)); }
