/* Each OpenMP thread sums a force in its own row of a global two-dimensional array. */
#include "layouts.h"

#include <omp.h>

static _Alignas(64) double force[MAX_THREADS][3];

__attribute__((noipa)) static void pull(int thread, uint64_t body)
{
    for (int axis = 0; axis < 3; axis++) {
        double distance = 1 + (body >> 16 * axis & 0xffff);
        force[thread][axis] += 1 / (distance * distance);
    }
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 22000000);
#pragma omp parallel num_threads(job.threads)
    {
        int thread = omp_get_thread_num();
        uint64_t body = seed_for(thread);
        for (long i = 0, steps = job.steps; i < steps; i++)
            pull(thread, body = scramble(body, 1));
    }
    printf("%f\n", force[0][0]);
}
