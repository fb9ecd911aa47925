/* False sharing: schedule(static, 1) deals neighbouring elements to different threads. Each
 * thread gets the same elements in every sweep, so the sweeps need no barrier between them. */
#include "corpus.h"

#define CELLS 512
#define SWEEPS 4000

static _Alignas(LINE) volatile double field[CELLS];

int main(void) {
    double end = corpus_deadline();
    while (corpus_now() < end) {
#pragma omp parallel num_threads(2)
        for (int sweep = 0; sweep < SWEEPS; sweep++) {
#pragma omp for schedule(static, 1) nowait
            for (int i = 0; i < CELLS; i++)
                field[i] += 0.5 * i; /* contended */
        }
    }
    return 0;
}
