/* Spin locks that a thread can drop all at once, if a signal handler jumps out of the model. */
#include <sched.h>

#include "callbacks.h"

enum { SPINS_BEFORE_YIELD = 200, MAX_NESTED_LOCKS = 4 };

/* The locks that this thread has or waits for. They nest three deep: a page's, the heap's, and one
 * of the two for mappings. */
static THREAD_LOCAL struct {
    unsigned depth;
    int *words[MAX_NESTED_LOCKS];
} own_locks;

/* Returns what a lock's word holds while this thread has it, which is never 0. */
static int own_mark(void) { return (uintptr_t)&own_locks >> 7 | 1; }

void model_lock(int *word)
{
    unsigned place = own_locks.depth++ % MAX_NESTED_LOCKS;
    SIGNAL_FENCE();
    own_locks.words[place] = word;
    SIGNAL_FENCE();
    for (unsigned spins = 0;; spins++) {
        if (!LOAD(*word) && __sync_bool_compare_and_swap(word, 0, own_mark()))
            return;
        if (spins > SPINS_BEFORE_YIELD)
            sched_yield();
    }
}

void model_unlock(int *word)
{
    STORE_RELEASE(*word, 0);
    SIGNAL_FENCE();
    own_locks.depth--;
}

void model_unlock_all(void)
{
    for (unsigned place = 0; place < MAX_NESTED_LOCKS; place++) {
        int *word = own_locks.words[place];
        if (word && LOAD(*word) == own_mark())
            STORE_RELEASE(*word, 0);
    }
    own_locks.depth = 0;
}
