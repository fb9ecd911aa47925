/* Shared by the C and C++ programs. Their arguments are [SCALE [THREADS]]: SCALE multiplies the
 * amount of work, and there are two threads by default. Nothing here has static state, which
 * could fall on a line with a program's own. */
#ifndef LAYOUTS_H
#define LAYOUTS_H

#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_THREADS 8

struct job {
    long steps; /* for each thread */
    int threads;
    int id;
    void *data;
};

static inline void require(int ok, const char *what)
{
    if (!ok) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

static inline struct job job_from(int argc, char **argv, long steps)
{
    struct job job = {steps, argc > 2 ? atoi(argv[2]) : 2, 0, NULL};
    if (argc > 1)
        job.steps = (long)(steps * atof(argv[1]));
    require(job.threads >= 1 && job.threads <= MAX_THREADS, "1 to 8 threads");
    return job;
}

static inline uint64_t seed_for(int id) { return 0x9e3779b97f4a7c15u * (id + 1); }

/* A step of xorshift64. Rounds of it also stand for work that stays in registers. */
static inline uint64_t scramble(uint64_t x, int rounds)
{
    while (rounds--) {
        x ^= x << 13;
        x ^= x >> 7;
        x ^= x << 17;
    }
    return x;
}

/* Call this on each turn of a wait, so that more threads than CPUs still make progress. */
static inline void keep_waiting(unsigned *turns)
{
    if (++*turns % 4096 == 0)
        sched_yield();
}

struct running {
    pthread_t thread;
    long (*work)(struct job);
    struct job job;
};

static inline void *start_job(void *arg)
{
    struct running *running = (struct running *)arg;
    return (void *)running->work(running->job);
}

/* Prints the sum of the threads' results, so that the compiler must keep their work. */
static inline void run_threads(long (*work)(struct job), struct job job)
{
    struct running all[MAX_THREADS];
    for (job.id = 0; job.id < job.threads; job.id++) {
        struct running *one = &all[job.id];
        one->work = work;
        one->job = job;
        require(pthread_create(&one->thread, NULL, start_job, one) == 0, "pthread_create");
    }
    uintptr_t sum = 0;
    for (int id = 0; id < job.threads; id++) {
        void *result;
        pthread_join(all[id].thread, &result);
        sum += (uintptr_t)result;
    }
    printf("%lu\n", (unsigned long)sum);
}

#endif
