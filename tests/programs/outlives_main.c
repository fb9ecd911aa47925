/* Two threads share a variable falsely, or with -DHEAP a block. main does not wait for them: it ends
 * in pthread_exit. With an argument, it says when that has happened. */
#include "corpus.h"

struct tally {
    long counts[2];
};
static struct tally fixed __attribute__((aligned(LINE)));
static struct tally *tally = &fixed;
static pthread_t first_thread;

static void *count(void *number) {
    long *own = &tally->counts[(uintptr_t)number];
    for (double end = corpus_deadline(); corpus_now() < end;)
        for (int i = 0; i < BATCH; i++)
            __atomic_fetch_add(own, 1, __ATOMIC_RELAXED); /* contended */
    return NULL;
}

static void *carry_on(void *argument) {
    pthread_join(first_thread, NULL);
    if (argument) {
        puts("main has left");
        fflush(stdout);
    }
#ifdef HEAP
    tally = calloc(1, sizeof *tally); /* allocated */
#endif
    corpus_run(count, count);
    return NULL;
}

int main(int argc, char **argv) {
    first_thread = pthread_self();
    corpus_start(carry_on, argv[1]);
    pthread_exit(NULL);
}
