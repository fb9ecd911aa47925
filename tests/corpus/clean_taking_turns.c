/* Clean: the threads use neighbouring slots of one line, but in turns of 20 ms, so the line
 * moves only 50 times a second. The thread whose turn it is not does private work. */
#include "corpus.h"

#include <stdatomic.h>

#define TURN_SECONDS 0.02

static _Alignas(LINE) volatile long slots[8];

static struct turn {
    _Alignas(LINE) atomic_int owner;
} turn;

static void *worker(void *arg) {
    int id = (intptr_t)arg;
    volatile long scratch = 0;
    double end = corpus_deadline();
    while (corpus_now() < end) {
        if (atomic_load(&turn.owner) == id) {
            double turn_end = corpus_now() + TURN_SECONDS;
            while (corpus_now() < turn_end)
                for (int i = 0; i < BATCH; i++)
                    slots[id] += i;
            atomic_store(&turn.owner, 1 - id);
        } else {
            for (int i = 0; i < BATCH; i++)
                scratch += i;
        }
    }
    return NULL;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
