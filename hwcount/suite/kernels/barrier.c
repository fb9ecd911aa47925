/* A barrier follows each small piece of work. The control has none. */
#include "harness.h"

void operate(const struct worker *worker, long operations)
{
    bool control = worker->control;
    for (long done = 0; done < operations; done++) {
        compute(16);
        if (!control) {
#pragma omp barrier
        }
    }
}
