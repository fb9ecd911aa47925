/* Clean: an OpenMP reduction over a read-only table. The private sums meet once per long loop. */
#include "corpus.h"

#define ENTRIES 1024
#define STEPS (100 * BATCH)

static _Alignas(LINE) double table[ENTRIES];

int main(void) {
    for (int i = 0; i < ENTRIES; i++)
        table[i] = 1.0 / (i + 1);

    double sum = 0;
    double end = corpus_deadline();
    while (corpus_now() < end) {
#pragma omp parallel for num_threads(2) schedule(static) reduction(+ : sum)
        for (int i = 0; i < STEPS; i++)
            sum += table[i % ENTRIES];
    }
    printf("%g\n", sum);
    return 0;
}
