/* Clean: both threads only read a small table during phases of 20 ms. Between phases one of them
 * rewrites it while the other waits, which costs one miss a phase. */
#include "corpus.h"

#define PHASE_SECONDS 0.02
#define ENTRIES 8

static _Alignas(LINE) volatile long table[ENTRIES];

static struct control {
    _Alignas(LINE) pthread_barrier_t barrier;
    int finished;
} control;

static void *worker(void *arg) {
    intptr_t id = (intptr_t)arg;
    intptr_t sum = 0;
    double end = corpus_deadline();
    while (!control.finished) {
        double phase_end = corpus_now() + PHASE_SECONDS;
        while (corpus_now() < phase_end)
            for (int i = 0; i < BATCH; i++)
                sum += table[i % ENTRIES];

        pthread_barrier_wait(&control.barrier);
        if (id == 0) {
            for (int i = 0; i < ENTRIES; i++)
                table[i] = (sum + i) % 100;
            control.finished = corpus_now() >= end;
        }
        pthread_barrier_wait(&control.barrier);
    }
    return (void *)sum;
}

int main(void) {
    pthread_barrier_init(&control.barrier, NULL, 2);
    corpus_run(worker, worker);
    return 0;
}
