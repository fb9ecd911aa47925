/* False sharing: each thread adds to its own slot of a global array. */
#include "corpus.h"

static _Alignas(LINE) volatile long slots[8];

static void *worker(void *arg) {
    intptr_t id = (intptr_t)arg;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            slots[id] += i; /* contended */
    return NULL;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
