/* A library whose function returns ANSWER. With THREAD, its constructor has a thread count. */
#include "cases.h"

int answer(void) { return ANSWER; }

#ifdef THREAD
static pthread_t thread;
static pthread_barrier_t barrier;

static void *count_at_the_end(void *unused)
{
    pthread_barrier_wait(&barrier);
    count_to(100003);
    return NULL;
}

__attribute__((constructor)) static void begin(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    thread = start_thread(count_at_the_end, NULL);
}

__attribute__((destructor)) static void end(void)
{
    pthread_barrier_wait(&barrier);
    join(thread);
}
#endif
