/* All threads add to one counter. In the control each has its own. */
#include "harness.h"

static struct {
    ALONE long value;
} counters[MAX_THREADS];

void operate(const struct worker *worker, long operations)
{
    long *counter = &counters[worker->control ? worker->id : 0].value;
    for (long done = 0; done < operations; done++)
        __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}
