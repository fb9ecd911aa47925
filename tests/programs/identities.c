/* Two threads share a line in each kind of storage. MOVED shifts the lines, code and data. */
#include "corpus.h"

#ifdef MOVED
#line 500
_Alignas(LINE) long ballast[1000] = {1};
__attribute__((noinline, used)) static long more_code(long n) { return n * ballast[n % 1000]; }
#endif

struct tally {
    volatile long hits;
    long spare;
};

_Alignas(LINE) static struct tally stats[4];
static struct tally *tallies;
static volatile long *on_stack;

#define UNTIL_DEADLINE(step)                                                                       \
    for (double end = corpus_deadline(); corpus_now() < end;)                                      \
        for (int i = 0; i < BATCH; i++)                                                            \
    step

static void *count_global(void *id)
{
    UNTIL_DEADLINE(stats[(long)id].hits++);
    return NULL;
}

static void *count_heap(void *id)
{
    UNTIL_DEADLINE(tallies[(long)id].hits++);
    return NULL;
}

static void *count_stack(void *id)
{
    UNTIL_DEADLINE(on_stack[(long)id]++);
    return NULL;
}

static void *count_lines(void *id)
{
    _Alignas(LINE) static volatile long seen[8];
    UNTIL_DEADLINE(seen[(long)id]++);
    return NULL;
}

static void *count_words(void *id)
{
    _Alignas(LINE) static volatile long seen[8];
    UNTIL_DEADLINE(seen[(long)id] += 2);
    return NULL;
}

static void set_up(void) { tallies = aligned_alloc(LINE, 4 * sizeof *tallies); }

int main(void)
{
    _Alignas(LINE) volatile long results[8] = {0};
    void *(*counters[])(void *) = {count_global, count_heap, count_stack, count_lines, count_words};
    on_stack = results;
    set_up();
    for (int n = 0; n < 5; n++)
        corpus_run(counters[n], counters[n]);
}
