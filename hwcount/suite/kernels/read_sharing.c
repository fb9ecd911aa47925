/* All threads read one table, which costs nothing. In the control each has a copy. */
#include "harness.h"

enum { ENTRIES = 64, SIZE = 4096 };

void prepare(struct worker *worker)
{
    char *table;
    if (worker->control) {
        touch_pages(table = untouched_memory(SIZE), SIZE);
    } else {
#pragma omp single copyprivate(table)
        touch_pages(table = untouched_memory(SIZE), SIZE);
    }
    worker->memory = table;
}

void operate(const struct worker *worker, long operations)
{
    chase(worker->memory, ENTRIES, SIZE / ENTRIES, operations);
}
