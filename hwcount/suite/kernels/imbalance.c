/* A triangular loop in one block for each thread. The control deals its rows out in turn. */
#include "harness.h"

enum { MAX_ROW = 256 };

void operate(const struct worker *worker, long operations)
{
    long rows = operations * worker->team, chunk = worker->control ? 1 : operations;
#pragma omp for schedule(static, chunk) nowait
    for (long row = 0; row < rows; row++)
        compute(MAX_ROW * row / rows);
}
