/* beside_a_table [heap] [true] HOT_LINES ROUNDS: two threads take strict turns on some lines, ROUNDS
 * times. Before that, a large table in the same object, or from the same allocation site, passes
 * from one to the other and back. One instruction makes all these accesses. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_HOT_LINES = 2000, TABLE_LINES = 30000 };
typedef struct {
    _Alignas(64) volatile long words[8];
} line;
static struct {
    line hot[MAX_HOT_LINES], table[TABLE_LINES];
} state;
static line *hot = state.hot, *table = state.table;
static long hot_lines, rounds, same_word;
static struct {
    _Alignas(64) pthread_barrier_t barrier;
} turn;

__attribute__((noipa)) static void sweep(line *lines, long count, long word) {
    for (long index = 0; index < count; index++)
        lines[index].words[word] = 1;
}

static void *work(void *argument) {
    long self = (long)argument;
    for (long phase = 0; phase < 3 + 2 * rounds; phase++) {
        if (phase % 2 == self && phase < 3)
            sweep(table, TABLE_LINES, phase);
        else if (phase % 2 == self)
            sweep(hot, hot_lines, same_word ? 0 : self);
        pthread_barrier_wait(&turn.barrier);
    }
    return NULL;
}

__attribute__((noipa)) static line *allocate(long count) {
    line *volatile lines = aligned_alloc(sizeof(line), count * sizeof(line));
    return lines;
}

int main(int argc, char **argv) {
    pthread_t other;
    hot_lines = atol(argv[argc - 2]), rounds = atol(argv[argc - 1]);
    for (int index = 1; index < argc; index++) {
        same_word |= !strcmp(argv[index], "true");
        if (!strcmp(argv[index], "heap"))
            hot = allocate(MAX_HOT_LINES), table = allocate(TABLE_LINES);
    }
    pthread_barrier_init(&turn.barrier, NULL, 2);
    pthread_create(&other, NULL, work, (void *)1);
    work(0);
    pthread_join(other, NULL);
    return 0;
}
