/* Clean: short-lived threads run one after another, each on the stack that the last one left, and
 * each in a different slot of the same local array. Another thread runs beside them throughout. */
#include "corpus.h"

#define JOB_SECONDS 0.01

static void *job(void *arg) {
    intptr_t slot = (intptr_t)arg % 8;
    _Alignas(LINE) volatile long slots[8] = {0};
    double end = corpus_now() + JOB_SECONDS;
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            slots[slot] += i;
    return NULL;
}

static void *bystander(void *arg) {
    volatile long scratch = 0;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            scratch += i;
    return arg;
}

int main(void) {
    pthread_t beside = corpus_start(bystander, NULL);
    double end = corpus_deadline();
    for (intptr_t n = 0; corpus_now() < end; n++)
        pthread_join(corpus_start(job, (void *)n), NULL);
    pthread_join(beside, NULL);
    return 0;
}
