/* A dynamic OpenMP schedule hands out one query at a time, so the threads score neighbours. */
#include "layouts.h"

#define QUERIES 64

static _Alignas(64) long scores[QUERIES];

__attribute__((noipa)) static void match(long *score, uint64_t document)
{
    __atomic_fetch_add(score, document % 8, __ATOMIC_RELAXED);
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 230000);
#pragma omp parallel for num_threads(job.threads) schedule(dynamic)
    for (int query = 0; query < QUERIES; query++) {
        uint64_t document = seed_for(query);
        for (long i = 0, steps = job.steps; i < steps; i++)
            match(&scores[query], document = scramble(document, 2));
    }
    printf("%ld\n", scores[0]);
}
