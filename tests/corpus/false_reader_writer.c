/* False sharing: one thread only reads a setting, which lies beside another thread's counter. */
#include "corpus.h"

static struct server {
    _Alignas(LINE) volatile long requests;
    volatile long limit;
} server = {.limit = 1000};

static void *writer(void *arg) {
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            server.requests++; /* contended */
    return arg;
}

static void *reader(void *arg) {
    intptr_t allowed = (intptr_t)arg;
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            allowed += i < server.limit; /* contended */
    return (void *)allowed;
}

int main(void) {
    corpus_run(writer, reader);
    return 0;
}
