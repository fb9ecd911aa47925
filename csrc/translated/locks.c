/* The locks of the model and of the runtime. No handler runs while a thread holds one. */
#include <time.h>

#include "runtime.h"

/* A yield would never let in a holder of lower priority, so a long wait sleeps. */
enum { SPINS_BEFORE_YIELD = 200, TURNS_BEFORE_SLEEP = 400, SLEEP_NANOSECONDS = 50000 };

NOINLINE static void wait_for(int *word)
{
    for (unsigned turn = 0; LOAD(*word) || __sync_lock_test_and_set(word, 1); turn++) {
        if (turn > TURNS_BEFORE_SLEEP)
            RAW_SYSCALL(SYS_nanosleep, (&(struct timespec){0, SLEEP_NANOSECONDS}));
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
