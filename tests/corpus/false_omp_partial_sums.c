/* False sharing: OpenMP partial sums in an array indexed by thread number. */
#include "corpus.h"

#include <omp.h>

static _Alignas(LINE) volatile double partial[8];

int main(void) {
#pragma omp parallel num_threads(2)
    {
        int me = omp_get_thread_num();
        double end = corpus_deadline();
        while (corpus_now() < end)
            for (int i = 0; i < BATCH; i++)
                partial[me] += 0.5 * i; /* contended */
    }
    printf("%g\n", partial[0] + partial[1]);
    return 0;
}
