/* Two threads spend their time on the cache misses of a spin loop in which they never wait. */
#include <pthread.h>

#include "busy.h"

enum { GATES = 1 << 25, OPEN = 1 };
static int *gates;

static void *work(void *seed) {
    unsigned index = (unsigned long)seed;
    for (double end = now() + 400; now() < end;)
        for (int step = 0; step < 10000; step++) {
            index = (index * 1664525 + 1013904223) % GATES;
            while (__atomic_load_n(&gates[index], __ATOMIC_ACQUIRE) != OPEN)
                __builtin_ia32_pause();
        }
    return NULL;
}

int main(void) {
    gates = malloc(GATES * sizeof *gates);
    for (int index = 0; index < GATES; index++)
        gates[index] = OPEN;
    pthread_t threads[2];
    for (long id = 0; id < 2; id++)
        pthread_create(&threads[id], NULL, work, (void *)id);
    for (int id = 0; id < 2; id++)
        pthread_join(threads[id], NULL);
}
