/* False sharing: one thread takes the even and one the odd elements of a 1 MB array. Every line
 * changes hands on every sweep, though the threads are seldom on the same line at once. */
#include "corpus.h"

#define CELLS (128 * 1024)

static _Alignas(LINE) volatile long cells[CELLS];

static void *worker(void *arg) {
    intptr_t id = (intptr_t)arg;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (long i = id; i < CELLS; i += 2)
            cells[i] += i; /* contended */
    return NULL;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
