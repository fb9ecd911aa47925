/* True sharing: one thread updates a 64-bit word and the other its upper half. The addresses
 * differ but the bytes overlap. The race is deliberate: nothing uses the value. */
#include "corpus.h"

static union word {
    _Alignas(LINE) volatile uint64_t whole;
    volatile uint32_t half[2];
} word;

static void *wide(void *arg) {
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            word.whole++; /* contended */
    return arg;
}

static void *narrow(void *arg) {
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            word.half[1]++; /* contended */
    return arg;
}

int main(void) {
    corpus_run(wide, narrow);
    return 0;
}
