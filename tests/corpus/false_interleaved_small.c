/* False sharing: one thread takes the even and one the odd elements of a 4 KB array. */
#include "corpus.h"

#define CELLS 512
#define SWEEPS (2 * BATCH / CELLS)

static _Alignas(LINE) volatile long cells[CELLS];

static void *worker(void *arg) {
    intptr_t id = (intptr_t)arg;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int sweep = 0; sweep < SWEEPS; sweep++)
            for (long i = id; i < CELLS; i += 2)
                cells[i] += i; /* contended */
    return NULL;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
