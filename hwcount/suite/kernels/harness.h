/* What a kernel defines, and what it may use. */
#ifndef HARNESS_H
#define HARNESS_H

#include <omp.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    MAX_THREADS = 1024,
    APART = 256, /* bytes: no cache line, or pair of prefetched lines, is longer */
    STEP = 256,  /* the operations asked of a kernel are a multiple of this */
};
#define ALONE _Alignas(APART)

struct worker {
    int id, team;
    bool control;
    long done; /* operations of this twin so far */
    char *memory;
    size_t line_size, first_cache_size, first_cache_ways, second_cache_size, stream_size;
};

/* Every thread calls both. Only `operate` is measured. */
void prepare(struct worker *worker);
void operate(const struct worker *worker, long operations);

char *untouched_memory(size_t size);
void touch_pages(char *memory, size_t size);
void wait_for(const long *word, long value);
/* Dependent loads, in an order that defeats prefetching. `places` is a power of two. */
void chase(const char *zeros, size_t places, size_t stride, long loads);

static inline void keep(long value) { __asm__ volatile("" : : "r"(value)); }

/* Only read. The exact sources give no verdict on a loop that touches no memory at all. */
static ALONE volatile long one = 1;

/* Arithmetic in registers. */
static inline void compute(long steps)
{
    unsigned long state = one;
    for (long step = 0; step < steps; step++) {
        state = state * 3 + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

#endif
