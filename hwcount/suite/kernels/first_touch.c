/* One thread touches all the memory first, so it lies on one NUMA node. In the control each
 * thread touches its own. */
#include "harness.h"

void prepare(struct worker *worker)
{
    size_t share = worker->stream_size, size = share * (size_t)worker->team;
    char *all;
#pragma omp single copyprivate(all)
    all = untouched_memory(size);
    worker->memory = all + share * (size_t)worker->id;
    if (worker->control)
        touch_pages(worker->memory, share);
    else if (worker->id == 0)
        touch_pages(all, size);
}

void operate(const struct worker *worker, long operations)
{
    chase(worker->memory, worker->stream_size / worker->line_size, worker->line_size, operations);
}
