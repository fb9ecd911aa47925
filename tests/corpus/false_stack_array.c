/* False sharing: the threads' results are neighbours in an array on main's stack. */
#include "corpus.h"

static void *worker(void *arg) {
    volatile long *result = arg;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            *result += i; /* contended */
    return NULL;
}

int main(void) {
    _Alignas(LINE) long results[8] = {0};
    pthread_t a = corpus_start(worker, &results[0]);
    pthread_t b = corpus_start(worker, &results[1]);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
    return 0;
}
