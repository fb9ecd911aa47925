/* Clean: each thread counts in its own struct, padded to a whole line. */
#include "corpus.h"

struct tally {
    volatile long hits;
    char padding[LINE - sizeof(long)];
};

static _Alignas(LINE) struct tally stats[2];

static void *worker(void *arg) {
    struct tally *mine = &stats[(intptr_t)arg];
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            mine->hits++;
    return NULL;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
