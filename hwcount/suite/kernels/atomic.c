/* A sum by `omp atomic`. The control is a reduction. */
#include "harness.h"

static ALONE double sum;

void operate(const struct worker *worker, long operations)
{
    long terms = operations * worker->team;
    if (worker->control) {
#pragma omp for schedule(static) reduction(+ : sum) nowait
        for (long term = 0; term < terms; term++)
            sum += (double)(term * one);
    } else {
#pragma omp for schedule(static) nowait
        for (long term = 0; term < terms; term++) {
#pragma omp atomic
            sum += (double)(term * one);
        }
    }
}
