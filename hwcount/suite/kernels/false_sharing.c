/* Each thread adds to its own counter. The control pads the counters. */
#include "harness.h"

static ALONE long packed[MAX_THREADS];
static struct {
    ALONE long value;
} padded[MAX_THREADS];

void operate(const struct worker *worker, long operations)
{
    long *counter = worker->control ? &padded[worker->id].value : &packed[worker->id];
    for (long done = 0; done < operations; done++)
        __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}
