/* Two threads go through three phases: private, read-shared and write-shared. */
#include "corpus.h"

#define WORDS (LINE / sizeof(long))
#define PHASE(statement)                                                                           \
    for (double end = corpus_deadline(); corpus_now() < end;)                                      \
        for (int i = 0; i < BATCH; i++)                                                            \
            statement;                                                                             \
    pthread_barrier_wait(&next_phase)

static _Alignas(LINE) volatile long own[2][4 * WORDS];
static _Alignas(LINE) volatile long table[WORDS];
static _Alignas(LINE) volatile long slots[WORDS];
static _Alignas(LINE) pthread_barrier_t next_phase;

__attribute__((noinline)) static void work_alone(long me) {
    PHASE(own[me][i % WORDS] += i);
}

__attribute__((noinline)) static long read_together(void) {
    long at = 0;
    PHASE(at += table[0] + table[at % WORDS]);
    return at;
}

__attribute__((noinline)) static void write_together(long me) {
    PHASE(slots[me] += i); /* contended */
}

static void *worker(void *arg) {
    work_alone((long)arg);
    long result = read_together();
    write_together((long)arg);
    return (void *)result;
}

int main(void) {
    pthread_barrier_init(&next_phase, NULL, 2);
    corpus_run(worker, worker);
}
