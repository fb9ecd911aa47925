/* Shared by the C and C++ programs: they work in batches until a deadline, so that they run
 * equally long on any machine and at any optimisation level. Nothing here has static state. */
#ifndef CORPUS_H
#define CORPUS_H

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LINE 64      /* bytes in a cache line */
#define BATCH 100000 /* iterations between two looks at the clock */

static inline double corpus_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

/* The time at which work that starts now should stop. */
static inline double corpus_deadline(void) {
    const char *seconds = getenv("CORPUS_SECONDS");
    return corpus_now() + (seconds && *seconds ? atof(seconds) : 0.4);
}

static inline void corpus_require(int ok, const char *what) {
    if (!ok) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

static inline pthread_t corpus_start(void *(*worker)(void *), void *arg) {
    pthread_t thread;
    corpus_require(pthread_create(&thread, NULL, worker, arg) == 0, "pthread_create");
    return thread;
}

/* Run two threads to their end. Their arguments are their numbers, 0 and 1. */
static inline void corpus_run(void *(*first)(void *), void *(*second)(void *)) {
    pthread_t a = corpus_start(first, (void *)0);
    pthread_t b = corpus_start(second, (void *)1);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
}

#endif
