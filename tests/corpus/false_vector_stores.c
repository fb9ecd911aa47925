/* False sharing: each thread stores 16-byte vectors to its own element and never reads it. */
#include "corpus.h"

typedef float vec4 __attribute__((vector_size(16)));

static _Alignas(LINE) volatile vec4 position[4];

static void *worker(void *arg) {
    intptr_t id = (intptr_t)arg;
    double end = corpus_deadline();
    while (corpus_now() < end) {
        vec4 here = {0, 0, 0, 0};
        vec4 velocity = {1, 2, 3, 4};
        for (int i = 0; i < BATCH; i++) {
            here += velocity;
            position[id] = here; /* contended */
        }
    }
    return NULL;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
