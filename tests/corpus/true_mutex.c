/* True sharing: both threads take one pthread mutex and update the field that it guards. */
#include "corpus.h"

static struct queue {
    _Alignas(LINE) pthread_mutex_t lock;
    long length;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *worker(void *arg) {
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++) {
            pthread_mutex_lock(&queue.lock);   /* contended */
            queue.length++;                    /* contended */
            pthread_mutex_unlock(&queue.lock); /* contended */
        }
    return arg;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
