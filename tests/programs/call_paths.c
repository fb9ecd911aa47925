/* Two threads update neighbouring counters, three quarters of the time by way of `often`. The two
 * paths have frames of the same size, and part only above the function that both call. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static long hits[2] __attribute__((aligned(64)));
static long rounds;
static const char *mode;

static inline __attribute__((always_inline)) void bump(long *counter)
{
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

KEPT void record(long id)
{
    for (int turn = 0; turn < 50; turn++)
        bump(&hits[id]);
}

KEPT void relay(long id) { record(id); NO_TAIL_CALL(); }
KEPT void often(long id) { relay(id); NO_TAIL_CALL(); }
KEPT void seldom(long id) { relay(id); __asm__ volatile("nop"); }

KEPT double compute(double x)
{
    for (int turn = 0; turn < 1000; turn++)
        x = x * 0.999 + 1;
    return x;
}

KEPT void work(long id)
{
    volatile double sink = 0;
    for (long round = 0; round < rounds; round++) {
        for (int turn = 0; turn < 3; turn++)
            often(id);
        seldom(id);
        sink = compute(sink);
    }
}

KEPT void descend(long id, int levels)
{
    volatile char pad[40];
    pad[0] = levels;
    levels ? descend(id, levels - 1) : work(id);
    pad[1] = pad[0];
}

KEPT void hoard(long id)
{
    volatile char pad[100000];
    pad[0] = 0;
    work(id);
    pad[1] = pad[0];
}

/* Its frame is realigned, and of a size that is known only when it runs. */
KEPT void realign(long id, long a, long b, long c, long d, long e, long size)
{
    volatile char fixed[64] __attribute__((aligned(64)));
    volatile char *varying = alloca(size);
    varying[0] = fixed[0] = a + b + c + d + e;
    work(id);
    varying[1] = fixed[0] + size;
}

static void *worker(void *argument)
{
    long id = (long)argument;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(id, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    pthread_setname_np(pthread_self(), id ? "right;<b>" : "left");
    if (!strcmp(mode, "deep"))
        descend(id, 20);
    else if (!strcmp(mode, "large"))
        hoard(id);
    else
        realign(id, 1, 2, 3, 4, 5, 32 + id);
    return NULL;
}

int main(int count, char **words)
{
    pthread_t threads[2];
    mode = words[1];
    rounds = atol(words[2]);
    for (long id = 0; id < 2; id++)
        pthread_create(&threads[id], NULL, worker, (void *)id);
    for (long id = 0; id < 2; id++)
        pthread_join(threads[id], NULL);
}
