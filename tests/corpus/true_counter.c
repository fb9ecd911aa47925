/* True sharing: both threads increment one atomic counter. */
#include "corpus.h"

#include <stdatomic.h>

static struct totals {
    _Alignas(LINE) atomic_long events;
} totals;

static void *worker(void *arg) {
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            atomic_fetch_add(&totals.events, 1); /* contended */
    return arg;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
