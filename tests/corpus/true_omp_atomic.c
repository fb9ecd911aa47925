/* True sharing: both threads add to one double under "omp atomic". */
#include "corpus.h"

static struct result {
    _Alignas(LINE) double sum;
} result;

int main(void) {
#pragma omp parallel num_threads(2)
    {
        double end = corpus_deadline();
        while (corpus_now() < end)
            for (int i = 0; i < BATCH; i++) {
#pragma omp atomic                     /* contended */
                result.sum += 0.5 * i; /* contended */
            }
    }
    printf("%g\n", result.sum);
    return 0;
}
