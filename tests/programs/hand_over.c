/* One thread fills a buffer, another changes a word of each line, and the first reads the rest. */
#include "corpus.h"

enum { LINES = 20000, WORDS = LINE / sizeof(long) };
static _Alignas(LINE) volatile long buffer[LINES][WORDS];
static pthread_barrier_t turn;

static void *worker(void *second) {
    for (int phase = 0; phase < 3; phase++) {
        for (int line = 0; line < LINES && phase % 2 == !!second; line++)
            buffer[line][phase] += 1;
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

int main(void) {
    pthread_barrier_init(&turn, NULL, 2);
    corpus_run(worker, worker);
}
