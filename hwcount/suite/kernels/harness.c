/* Runs a kernel and its control by turns, each for a given time, so that a slow machine or an
 * emulator takes no longer. Prints each region's name and the operations done in it. */
#define _GNU_SOURCE
#include "harness.h"

#include <hwcount.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MIN_PAGE_BYTES = 4096, SPINS_BEFORE_YIELD = 2000, BATCHES = 3, MAX_GROWTH_FACTOR = 32 };

__attribute__((weak)) void prepare(struct worker *worker) { (void)worker; }

char *untouched_memory(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        perror("mmap");
        exit(1);
    }
    return memory;
}

void touch_pages(char *memory, size_t size)
{
    for (size_t offset = 0; offset < size; offset += MIN_PAGE_BYTES)
        ((volatile char *)memory)[offset] = 0;
}

void wait_for(const long *word, long value)
{
    for (long spins = 0; __atomic_load_n(word, __ATOMIC_ACQUIRE) != value; spins++)
        if (spins > SPINS_BEFORE_YIELD) /* the other thread may need this CPU */
            sched_yield();
}

void chase(const char *zeros, size_t places, size_t stride, long loads)
{
    static _Thread_local size_t last;
    size_t place = last & (places - 1);
    for (long load = 0; load < loads; load++)
        place = (place * 1664525 + 1013904223 + (size_t)zeros[place * stride]) & (places - 1);
    last = place;
}

/* Returns the operations of the next batch, or 0 if the time is all but up. */
static long next_batch(long last_batch, double last_seconds, double seconds_left, double seconds)
{
    if (seconds_left < seconds / 50)
        return 0;
    double wanted_seconds = fmin(seconds / BATCHES, seconds_left);
    double growth = fmin(wanted_seconds / last_seconds, MAX_GROWTH_FACTOR);
    return STEP * (1 + (long)(last_batch * growth) / STEP);
}

/* The threads agree on each batch outside the region, so that waiting for it is not counted. */
static void run_for(double seconds, struct worker *worker, const char *region)
{
    double start = omp_get_wtime();
    long before = worker->done;
    for (long batch = STEP; batch;) {
        double began = omp_get_wtime();
        hwcount_begin(region);
        operate(worker, batch);
        hwcount_end(region);
        worker->done += batch;
#pragma omp barrier
#pragma omp single copyprivate(batch)
        {
            double now = omp_get_wtime();
            batch = next_batch(batch, now - began, start + seconds - now, seconds);
        }
    }
    if (worker->id == 0)
        printf("%s %ld\n", region, (worker->done - before) * worker->team);
}

int main(int argc, char **argv)
{
    if (argc != 9 || omp_get_max_threads() > MAX_THREADS) {
        fprintf(stderr, "usage: %s kernel|control|both SECONDS REPEATS LINE L1 WAYS L2 STREAM\n",
                argv[0]);
        return 2;
    }
    enum { KERNEL, CONTROL };
    int first = strcmp(argv[1], "control") == 0 ? CONTROL : KERNEL;
    int last = strcmp(argv[1], "kernel") == 0 ? KERNEL : CONTROL;
    double seconds = atof(argv[2]);
    int repeats = atoi(argv[3]);
#pragma omp parallel
    {
        struct worker twins[2];
        for (int twin = first; twin <= last; twin++) {
            twins[twin] = (struct worker){
                .id = omp_get_thread_num(),
                .team = omp_get_num_threads(),
                .control = twin == CONTROL,
                .line_size = strtoul(argv[4], NULL, 10),
                .first_cache_size = strtoul(argv[5], NULL, 10),
                .first_cache_ways = strtoul(argv[6], NULL, 10),
                .second_cache_size = strtoul(argv[7], NULL, 10),
                .stream_size = strtoul(argv[8], NULL, 10),
            };
            prepare(&twins[twin]);
        }
        /* A thread's first region opens its counters. */
        hwcount_begin("start");
        hwcount_end("start");
#pragma omp barrier
        for (int repeat = 0; repeat < repeats; repeat++)
            for (int twin = first; twin <= last; twin++) {
                char region[32];
                const char *name = twin == CONTROL ? "control" : "kernel";
                snprintf(region, sizeof region, "%s.%d", name, repeat);
                run_for(seconds, &twins[twin], region);
            }
    }
    return 0;
}
