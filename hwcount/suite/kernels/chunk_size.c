/* schedule(static, 1) interleaves the threads in an array. The control has whole lines. */
#include "harness.h"

enum { SHARE = APART / sizeof(long) };

static ALONE long cells[MAX_THREADS * SHARE];

void operate(const struct worker *worker, long operations)
{
    int length = SHARE * worker->team, chunk = worker->control ? SHARE : 1;
    for (long done = 0; done < operations; done += SHARE) {
#pragma omp for schedule(static, chunk) nowait
        for (int cell = 0; cell < length; cell++)
            __atomic_fetch_add(&cells[cell], 1, __ATOMIC_RELAXED);
    }
}
