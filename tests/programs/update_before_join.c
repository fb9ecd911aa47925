/* Each thread's locked update is the last instruction before two branches join. */
#include <pthread.h>
#include <stdlib.h>

static long hits[64] __attribute__((aligned(64)));
static long stride;

static void *work(void *id)
{
    long *own = &hits[(long)id * stride];
    for (long turn = 0; turn < 20000000 * (stride > 1 ? 6 : 1); turn++)
        __asm__ volatile("test %0, %0; je 1f; lock addq $1, (%0); 1: nop" : : "r"(own) : "memory");
    return NULL;
}

int main(int count, char **words)
{
    pthread_t threads[2];
    stride = atol(words[1]);
    for (long id = 0; id < 2; id++)
        pthread_create(&threads[id], NULL, work, (void *)id);
    for (long id = 0; id < 2; id++)
        pthread_join(threads[id], NULL);
}
