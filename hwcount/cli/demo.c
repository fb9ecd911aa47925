/* Two threads count their own hits, in a tally each. The tallies share one cache line,
 * unless this is compiled with -DPADDED. Usage: demo ROUNDS */
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum { THREADS = 2, LINE = 64 };

struct tally {
#ifdef PADDED
    alignas(LINE)
#endif
    atomic_long hits;
};

static alignas(LINE) struct tally stats[THREADS];
static long rounds;

static void *worker(void *argument)
{
    intptr_t me = (intptr_t)argument;
    for (long left = rounds; left > 0; left--)
        stats[me].hits++;
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    rounds = argc > 1 ? atol(argv[1]) : 0;
    for (intptr_t me = 0; me < THREADS; me++)
        if (pthread_create(&threads[me], NULL, worker, (void *)me))
            return 1;
    for (intptr_t me = 0; me < THREADS; me++)
        pthread_join(threads[me], NULL);
    return stats[0].hits != rounds || stats[1].hits != rounds;
}
