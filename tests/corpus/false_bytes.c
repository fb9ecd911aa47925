/* False sharing: two threads update neighbouring bytes of one machine word. */
#include "corpus.h"

static _Alignas(LINE) volatile unsigned char ticks[LINE];

static void *worker(void *arg) {
    intptr_t id = (intptr_t)arg;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            ticks[id]++; /* contended */
    return NULL;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
