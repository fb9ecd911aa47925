/* fields CASE: two threads falsely share heap or stack memory, reached in a different way in each. */
#include <string.h>

#include "corpus.h"

#define REPEAT(statement)                                                                          \
    for (double end = corpus_deadline(); corpus_now() < end;)                                      \
        for (int i = 0; i < BATCH; i++) {                                                          \
            statement;                                                                             \
            __asm__ volatile("" ::: "memory");                                                     \
        }

struct job {
    int id;
    long total;
};
struct pool {
    long size;
    struct tally {
        long hits, misses;
    } *tally;
};
static long *part;

static void *through_pointer(void *arg) {
    struct job *job = arg;
    REPEAT(job->total += i);
    return NULL;
}

static void *through_global(void *arg) {
    long me = (long)arg;
    REPEAT(part[me] += i);
    return NULL;
}

static void *count_hits(void *arg) {
    struct pool *pool = arg;
    REPEAT(pool->tally->hits++);
    return NULL;
}

static void *count_misses(void *arg) {
    struct pool *pool = arg;
    REPEAT(pool->tally->misses++);
    return NULL;
}

static void *through_cast(void *arg) {
    REPEAT(*(long *)arg += i);
    return NULL;
}

static void both(void *(*first)(void *), void *one, void *(*second)(void *), void *other) {
    pthread_t a = corpus_start(first, one), b = corpus_start(second, other);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
}

static void in_parallel_region(void) {
    _Alignas(LINE) double sums[LINE / sizeof(double)] = {0};
#pragma omp parallel num_threads(2)
    {
        extern int omp_get_thread_num(void);
        int me = omp_get_thread_num();
        REPEAT(sums[me] += i);
    }
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "heap")) {
        struct job *jobs = aligned_alloc(LINE, 4 * sizeof *jobs);
        both(through_pointer, &jobs[0], through_pointer, &jobs[1]);
    } else if (!strcmp(argv[1], "stack")) {
        _Alignas(LINE) struct job jobs[2] = {0};
        both(through_pointer, &jobs[0], through_pointer, &jobs[1]);
    } else if (!strcmp(argv[1], "index")) {
        part = calloc(2, sizeof *part);
        corpus_run(through_global, through_global);
    } else if (!strcmp(argv[1], "chain")) {
        _Alignas(LINE) struct pool pool = {1, calloc(1, sizeof *pool.tally)};
        both(count_hits, &pool, count_misses, &pool);
    } else if (!strcmp(argv[1], "cast")) {
        char *bytes = calloc(16, 1);
        both(through_cast, bytes, through_cast, bytes + 8);
    } else {
        in_parallel_region();
    }
}
