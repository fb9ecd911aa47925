/* Clean: each thread sweeps its own half of an array, and the halves meet at a line boundary. */
#include "corpus.h"

#define HALF 256
#define SWEEPS (BATCH / HALF)

static _Alignas(LINE) volatile long cells[2 * HALF];

static void *worker(void *arg) {
    long first = (intptr_t)arg * HALF;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int sweep = 0; sweep < SWEEPS; sweep++)
            for (long i = first; i < first + HALF; i++)
                cells[i] += i;
    return NULL;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
