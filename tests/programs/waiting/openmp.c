/* Two threads wait in the way that the argument names. A comment marks the line of each wait. */
#include <omp.h>

#include "busy.h"

static omp_lock_t ledger;

__attribute__((noinline)) static void imbalance(void)
{
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel num_threads(2) // imbalance
        busy(omp_get_thread_num() ? 1 : 5);
    }
}

__attribute__((noinline)) static void barrier(void)
{
#pragma omp parallel num_threads(2)
    for (int round = 0; round < ROUNDS; round++) {
        busy((round + omp_get_thread_num()) % 2 ? 2 : 5);
#pragma omp barrier // barrier
    }
}

__attribute__((noinline)) static void critical(void)
{
#pragma omp parallel num_threads(2)
    for (int round = 0; round < ROUNDS; round++) {
        busy(1);
#pragma omp critical(totals) // critical
        busy(3);
    }
}

__attribute__((noinline)) static void lock(void)
{
    omp_init_lock(&ledger);
#pragma omp parallel num_threads(2)
    for (int round = 0; round < ROUNDS; round++) {
        busy(1);
        omp_set_lock(&ledger); // lock
        busy(3);
        omp_unset_lock(&ledger);
    }
}

__attribute__((noinline)) static void balanced(double milliseconds)
{
#pragma omp parallel num_threads(2)
    busy(milliseconds);
}

int main(int count, char **words)
{
    if (!strcmp(words[1], "imbalance"))
        imbalance();
    if (!strcmp(words[1], "barrier"))
        barrier();
    if (!strcmp(words[1], "critical"))
        critical();
    if (!strcmp(words[1], "lock"))
        lock();
    if (!strcmp(words[1], "balanced"))
        balanced(600);
    if (!strcmp(words[1], "serial")) { /* the pool is idle meanwhile */
        balanced(150);
        set_up(450);
        balanced(150);
    }
}
