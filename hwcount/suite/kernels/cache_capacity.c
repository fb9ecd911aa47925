/* Each thread reads at least twice what its L2 cache holds. The control fits in L1. */
#include "harness.h"

static size_t lines(const struct worker *worker)
{
    size_t least = worker->control ? worker->first_cache_size / 8 : 2 * worker->second_cache_size;
    size_t count = 1;
    while (count * worker->line_size < least)
        count *= 2;
    return count;
}

void prepare(struct worker *worker)
{
    size_t size = lines(worker) * worker->line_size;
    touch_pages(worker->memory = untouched_memory(size), size);
}

void operate(const struct worker *worker, long operations)
{
    chase(worker->memory, lines(worker), worker->line_size, operations);
}
