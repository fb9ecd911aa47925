/* Each addition is in a critical section. The control enters it once, with a subtotal. */
#include "harness.h"

static struct {
    ALONE long value;
} total;

static void add(long amount)
{
#pragma omp critical
    total.value += amount;
}

void operate(const struct worker *worker, long operations)
{
    bool control = worker->control;
    for (long done = 0; done < operations; done++) {
        if (!control)
            add(1);
        compute(16); /* or else one thread would keep the section to itself */
    }
    if (control)
        add(operations);
}
