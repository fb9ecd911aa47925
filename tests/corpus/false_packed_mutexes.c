/* False sharing: each thread takes only its own mutex, but the mutexes are packed in an array.
 * They are 40 bytes long on x86-64 and 48 on aarch64, so the first two lock words share a line. */
#include "corpus.h"

_Static_assert(sizeof(pthread_mutex_t) < LINE, "the second mutex starts in the first line");

static _Alignas(LINE) pthread_mutex_t locks[8];

static void *worker(void *arg) {
    pthread_mutex_t *lock = &locks[(intptr_t)arg];
    intptr_t done = 0;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++) {
            pthread_mutex_lock(lock); /* contended */
            done++;
            pthread_mutex_unlock(lock); /* contended */
        }
    return (void *)done;
}

int main(void) {
    for (int i = 0; i < 8; i++)
        pthread_mutex_init(&locks[i], NULL);
    corpus_run(worker, worker);
    return 0;
}
