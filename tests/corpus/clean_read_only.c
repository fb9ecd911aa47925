/* Clean: both threads read one line, which nobody writes once they have started. */
#include "corpus.h"

static _Alignas(LINE) volatile long weights[8];

static void *worker(void *arg) {
    intptr_t id = (intptr_t)arg;
    intptr_t sum = 0;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            sum += weights[id] + weights[7];
    return (void *)sum;
}

int main(void) {
    for (int i = 0; i < 8; i++)
        weights[i] = i;
    corpus_run(worker, worker);
    return 0;
}
