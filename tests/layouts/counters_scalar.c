/* Each thread counts the keys it has hashed in its own element of a global array of scalars. */
#include "layouts.h"

static _Alignas(64) long hashed[MAX_THREADS];

static long hash_keys(struct job job)
{
    uint64_t key = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        key = scramble(key, 10);
        __atomic_fetch_add(&hashed[job.id], 1, __ATOMIC_RELAXED);
    }
    return key;
}

int main(int argc, char **argv) { run_threads(hash_keys, job_from(argc, argv, 5100000)); }
