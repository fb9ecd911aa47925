/* Clean: the threads update different slots of a __thread array, so each has its own copy. */
#include "corpus.h"

static __thread volatile long slots[2];

static void *worker(void *arg) {
    intptr_t id = (intptr_t)arg;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            slots[id] += i;
    return NULL;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
