/* False sharing: each thread has its own small heap block, and malloc put the two in one line.
 * Where blocks fall is up to the allocator, so main makes several and picks such a pair. */
#include "corpus.h"

#define BLOCKS 16

struct counter {
    volatile long value;
};

static void *worker(void *arg) {
    struct counter *counter = arg;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            counter->value++; /* contended */
    return NULL;
}

int main(void) {
    struct counter *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        blocks[i] = malloc(sizeof(struct counter)); /* allocated */
        corpus_require(blocks[i] != NULL, "malloc");
        blocks[i]->value = 0;
    }

    int pair = 1;
    while (pair < BLOCKS && (uintptr_t)blocks[pair - 1] / LINE != (uintptr_t)blocks[pair] / LINE)
        pair++;
    corpus_require(pair < BLOCKS, "two blocks in one line");

    pthread_t a = corpus_start(worker, blocks[pair - 1]);
    pthread_t b = corpus_start(worker, blocks[pair]);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
    return 0;
}
