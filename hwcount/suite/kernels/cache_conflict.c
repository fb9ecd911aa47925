/* Each thread reads a few lines that all fall in one set of L1. The control staggers them. */
#include "harness.h"

enum { LINES = 32 };

static size_t stride(const struct worker *worker)
{
    size_t way = worker->first_cache_size / worker->first_cache_ways;
    return worker->control ? way + worker->line_size : way;
}

void prepare(struct worker *worker)
{
    size_t size = LINES * stride(worker);
    touch_pages(worker->memory = untouched_memory(size), size);
}

void operate(const struct worker *worker, long operations)
{
    chase(worker->memory, LINES, stride(worker), operations);
}
