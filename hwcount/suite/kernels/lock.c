/* All threads take one OpenMP lock. In the control each has its own. */
#include "harness.h"

static struct account {
    ALONE omp_lock_t lock;
    ALONE long balance;
} common, own[MAX_THREADS];

void prepare(struct worker *worker)
{
    if (worker->control)
        omp_init_lock(&own[worker->id].lock);
    else if (worker->id == 0)
        omp_init_lock(&common.lock);
}

void operate(const struct worker *worker, long operations)
{
    struct account *account = worker->control ? &own[worker->id] : &common;
    for (long done = 0; done < operations; done++) {
        omp_set_lock(&account->lock);
        account->balance += 1;
        omp_unset_lock(&account->lock);
        compute(16); /* or else one thread would keep the lock to itself */
    }
}
