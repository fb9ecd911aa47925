/* One address serves a quiet block, then a falsely shared one, then a truly shared one. */
#include "corpus.h"

static long *block;
static int stride;

static void *worker(void *arg) {
    long *slot = block + stride * (intptr_t)arg;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            __atomic_fetch_add(slot, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void use(long *fresh, int distance) {
    corpus_require(!block || fresh == block, "the allocator reuses the address");
    block = fresh;
    stride = distance;
    corpus_run(worker, worker);
    free(fresh);
}

int main(void) {
    use(malloc(200), 16);
    use(malloc(200), 1); /* false */
    use(malloc(200), 0); /* true */
    return 0;
}
