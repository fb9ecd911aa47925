/* OpenMP threads sum the moments of a signal, each in its own struct. The samples are bytes, which
 * may alias anything, so the sums stay in memory. Only the end of one struct meets the next. */
#include "layouts.h"

#include <omp.h>

#define SAMPLES 4096

struct moments {
    long count, sum, squares, cubes, fourths;
};

static _Alignas(64) struct moments moments[MAX_THREADS];

__attribute__((noipa)) static void add_all(struct moments *into, const unsigned char *signal)
{
    for (int i = 0; i < SAMPLES; i++) {
        into->count++;
        into->sum += signal[i];
        into->squares += signal[i] * signal[i];
        into->cubes += signal[i] * signal[i] * signal[i];
        into->fourths += (long)signal[i] * signal[i] * signal[i] * signal[i];
    }
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 16000);
    unsigned char *signal = malloc(SAMPLES);
    for (int i = 0; i < SAMPLES; i++)
        signal[i] = scramble(seed_for(i), 1);
#pragma omp parallel num_threads(job.threads)
    for (long i = 0, steps = job.steps; i < steps; i++)
        add_all(&moments[omp_get_thread_num()], signal);
    printf("%ld\n", moments[0].squares);
    free(signal);
}
