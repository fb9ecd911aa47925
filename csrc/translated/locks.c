/* The locks of the model and of the runtime. No handler runs while a thread holds one. */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <time.h>

#include "runtime.h"

/* A yield would never let in a holder of lower priority, so a long wait sleeps. */
enum { SPINS_BEFORE_YIELD = 200, TURNS_BEFORE_SLEEP = 400, SLEEP_NANOSECONDS = 50000 };

void sleep_briefly(long nanoseconds)
{
    uint32_t never_woken = 0;
    struct timespec time = {0, nanoseconds};
    RAW_SYSCALL(SYS_futex, &never_woken, FUTEX_WAIT_PRIVATE, 0, &time);
}

NOINLINE static void wait_for(int *word)
{
    for (unsigned turn = 0; LOAD(*word) || __sync_lock_test_and_set(word, 1); turn++) {
        if (turn > TURNS_BEFORE_SLEEP)
            sleep_briefly(SLEEP_NANOSECONDS);
        else if (turn > SPINS_BEFORE_YIELD)
            RAW_SYSCALL(SYS_sched_yield);
    }
}

void model_lock(int *word)
{
    if (UNLIKELY(__sync_lock_test_and_set(word, 1)))
        wait_for(word);
}

void model_unlock(int *word) { STORE_RELEASE(*word, 0); }
