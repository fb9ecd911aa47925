/* After the store, the compiler's debug information says that `seed` lies in the array. */
#include <omp.h>
#include <stdlib.h>

struct dice {
    unsigned long *seeds;
};

static __attribute__((noinline)) unsigned long last_seed(const struct dice *dice, int thread)
{
    return dice->seeds[thread];
}

static __attribute__((noinline)) void keep(const struct dice *dice, int thread, unsigned long seed)
{
    dice->seeds[thread] = seed;
}

int main(void)
{
    struct dice dice = {calloc(2, sizeof(unsigned long))};
    unsigned long sixes = 0;
#pragma omp parallel for num_threads(2) reduction(+ : sixes)
    for (long roll = 0; roll < 2000000; roll++) {
        int thread = omp_get_thread_num();
        unsigned long seed = last_seed(&dice, thread) * 2862933555777941757 + 3037000493;
        sixes += (seed >> 40) % 6 == 5;
        keep(&dice, thread, seed);
    }
    return sixes == 0;
}
