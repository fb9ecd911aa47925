/* False sharing: each thread counts in its own struct, and the structs lie in one line. */
#include "corpus.h"

struct tally {
    volatile long hits;
    volatile long misses;
};

static _Alignas(LINE) struct tally stats[4];

static void *worker(void *arg) {
    struct tally *mine = &stats[(intptr_t)arg];
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            mine->hits++; /* contended */
    return NULL;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
