/* crowd many|together|brief: 1,000 threads at once, which count in packed slots, one for each CPU;
 * the same, all in the first slot; or 10,000 short threads, two at a time, which share nothing. Prints the sum. */
#define _GNU_SOURCE
#include "corpus.h"

#include <sched.h>

static _Alignas(LINE) long per_cpu[CPU_SETSIZE];
static pthread_barrier_t all_there;
static long rounds;
static int together;

static void pin(long number) {
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&one);
    for (int cpu = 0, skip = number % CPU_COUNT(&allowed); !CPU_COUNT(&one); cpu++)
        if (CPU_ISSET(cpu, &allowed) && !skip--)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

/* Each keeps to one CPU: a thread that moved would use the slots of two. */
static void *count_by_cpu(void *number) {
    pin((long)number);
    pthread_barrier_wait(&all_there);
    for (long done = 0; done < rounds; done += 1000) {
        long *slot = &per_cpu[together ? 0 : sched_getcpu()];
        for (int step = 0; step < 1000; step++)
            __atomic_fetch_add(slot, 1, __ATOMIC_RELAXED);
    }
    pthread_barrier_wait(&all_there);
    return NULL;
}

static void *count_alone(void *unused) {
    volatile long *own = calloc(8, LINE);
    for (long done = 0; done < rounds; done++)
        own[32] += 1;
    free((void *)own);
    return unused;
}

int main(int argc, char **argv) {
    static pthread_t threads[1000];
    long sum = 0;
    rounds = atol(argv[2]);
    together = argv[1][0] == 't';
    if (argv[1][0] == 'b')
        for (; sum < 10000; sum += 2)
            corpus_run(count_alone, count_alone);
    else {
        pthread_barrier_init(&all_there, NULL, 1000);
        for (int n = 0; n < 1000; n++)
            threads[n] = corpus_start(count_by_cpu, (void *)(long)n);
        for (int n = 0; n < 1000; n++)
            pthread_join(threads[n], NULL);
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            sum += per_cpu[cpu];
    }
    printf("%ld\n", sum);
}
