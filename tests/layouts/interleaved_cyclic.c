/* A cyclic OpenMP schedule deals neighbouring cells to different threads, sweep after sweep. */
#include "layouts.h"

#define CELLS 256

static _Alignas(64) double heat[CELLS];

__attribute__((noipa)) static void cool(double *cell, double ambient)
{
    *cell += 0.01 * (ambient - *cell);
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 110000);
#pragma omp parallel num_threads(job.threads)
    for (long sweep = 0, sweeps = job.steps; sweep < sweeps; sweep++) {
#pragma omp for schedule(static, 1) nowait
        for (int i = 0; i < CELLS; i++)
            cool(&heat[i], i + 1);
    }
    printf("%f\n", heat[0]);
}
