/* twins NAME ROUNDS: two threads do a fixed amount of work, and the CPU time is printed.
 * With -DPADDED, each has lines of its own. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef PADDED
#define APART _Alignas(128)
#else
#define APART
#endif
#define KERNEL __attribute__((noinline)) static void
#define KEEP() __asm__ volatile("" ::: "memory")

static long rounds;
static _Alignas(128) struct { APART long value; } counters[2];
static _Alignas(128) struct { APART double x, y, xy; } sums[2];
static _Alignas(128) struct { APART unsigned bins[8]; } histograms[2];
static _Alignas(128) struct { APART pthread_spinlock_t lock; long held; } locks[2];
static _Alignas(128) struct { long written; APART long limit; } server = {0, 1};
static _Alignas(128) struct { APART long own; } tallies[3];
static _Alignas(128) struct { long total; APART long left; APART long right; } ledger;
static _Alignas(128) struct { APART pthread_mutex_t lock; } mutexes[2];
static _Alignas(128) struct { APART pthread_spinlock_t lock; long held; } shards[4];
static _Alignas(128) long total[16];
static long *blocks[2];
static pthread_barrier_t barrier;

static inline unsigned long next(unsigned long state) { return state * 6364136223846793005 + 1; }

KERNEL atomics(long me, long count) {
    for (long i = 0; i < count; i++)
        __atomic_fetch_add(&counters[me].value, 1, __ATOMIC_RELAXED);
}

KERNEL increments(long me, long count) {
    for (long i = 0; i < 8 * count; i++) {
        counters[me].value += i;
        KEEP();
    }
}

KERNEL regression(long me, long count) {
    for (long i = 0; i < 4 * count; i++) {
        sums[me].x += i, sums[me].y += i & 7, sums[me].xy += i * (i & 7);
        KEEP();
    }
}

KERNEL histogram(long me, long count) {
    for (unsigned long i = 0, state = me; i < 4ul * count; i++)
        histograms[me].bins[(state = next(state)) >> 61]++;
}

KERNEL own_locks(long me, long count) {
    for (long i = 0; i < count; i++) {
        pthread_spin_lock(&locks[me].lock);
        locks[me].held++;
        pthread_spin_unlock(&locks[me].lock);
    }
}

KERNEL reader_writer(long me, long count) {
    for (long i = 0; i < count; i++) {
        if (me)
            __atomic_fetch_add(&server.written, 1, __ATOMIC_RELAXED);
        else
            for (int look = 0; look < 8; look++)
                if (!*(volatile long *)&server.limit)
                    abort();
    }
}

/* The store is rare, or is hidden behind arithmetic: padding gains little or nothing. */
KERNEL sparse(long me, long count) {
    unsigned long state = me;
    for (long i = 0; i < count / 32; i++) {
        for (int step = 0; step < 400; step++)
            state = next(state);
        __atomic_fetch_add(&counters[me].value, state, __ATOMIC_RELAXED);
    }
}

KERNEL hidden(long me, long count) {
    double x = me + 2;
    for (long i = 0; i < count; i++) {
        x = 3 + 1 / (1 + 1 / (x + 1));
        sums[me].x = x;
        KEEP();
    }
}

KERNEL arithmetic(long me, long count) {
    unsigned long state = me;
    for (long i = 0; i < count; i++) {
        state = next(state);
        __asm__ volatile("" : "+r"(state));
    }
}

/* True sharing in the same function, on another line or on the same one. */
KERNEL beside_true(long me, long count) {
    for (long i = 0; i < count / 2; i++) {
        __atomic_fetch_add(&counters[me].value, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(total, 1, __ATOMIC_RELAXED);
    }
}

KERNEL mixed(long me, long count) {
    for (long i = 0; i < count; i++)
        __atomic_fetch_add(i % 3 ? me ? &ledger.left : &ledger.right : &ledger.total, 1,
                           __ATOMIC_RELAXED);
}

KERNEL random_shards(long me, long count) {
    for (unsigned long i = 0, state = me + 1; i < count / 2ul; i++) {
        int shard = (state = next(state)) >> 62;
        pthread_spin_lock(&shards[shard].lock);
        shards[shard].held++;
        pthread_spin_unlock(&shards[shard].lock);
    }
}

/* Two objects on one line, each with a function of its own. */
KERNEL add_left(long count) {
    while (count--)
        __atomic_fetch_add(blocks[0], 1, __ATOMIC_RELAXED);
}

KERNEL add_right(long count) {
    while (count--)
        __atomic_fetch_add(blocks[1], 2, __ATOMIC_RELAXED);
}

static void two_blocks(long me, long count) { (me ? add_right : add_left)(count); }

KERNEL own_mutexes(long me, long count) {
    for (long i = 0; i < count / 2; i++) {
        pthread_mutex_lock(&mutexes[me].lock);
        pthread_mutex_unlock(&mutexes[me].lock);
    }
}

/* The store is in a function of its own, and its caller may be the one to wait for it. */
KERNEL add_one(long me) { tallies[me].own++; }

KERNEL calls(long me, long count) {
    for (long i = 0; i < 2 * count; i++) {
        add_one(me);
        KEEP();
    }
}

static void phases(long me, long count) {
    for (long done = 0; done < count; done += 2000)
        atomics(me, 2000), pthread_barrier_wait(&barrier);
}

static void small_part(long me, long count) { atomics(me, count / 8), arithmetic(me, 16 * count); }
static void half(long me, long count) { histogram(me, count / 2), arithmetic(me, 8 * count); }

static const struct kernel {
    const char *name;
    void (*run)(long, long);
} kernels[] = {
#define NAMED(name) {#name, name}
    NAMED(atomics),       NAMED(increments), NAMED(regression), NAMED(histogram),  NAMED(own_locks),
    NAMED(reader_writer), NAMED(sparse),     NAMED(hidden),     NAMED(small_part), NAMED(half),
    NAMED(beside_true),   NAMED(mixed),      NAMED(two_blocks), NAMED(calls),      NAMED(phases),
    NAMED(random_shards), NAMED(own_mutexes),
}, *chosen = kernels;

static void *worker(void *me) {
    chosen->run((long)me, rounds);
    return NULL;
}

int main(int argc, char **argv) {
    while (strcmp(chosen->name, argv[1]))
        chosen++;
    rounds = atol(argv[2]);
    pthread_barrier_init(&barrier, NULL, 2);
    for (int shard = 0; shard < 4; shard++)
        pthread_spin_init(&shards[shard].lock, 0);
    do {
        blocks[0] = calloc(1, sizeof counters[0]);
        blocks[1] = calloc(1, sizeof counters[0]);
    } while (sizeof counters[0] < 64 && (long)blocks[0] / 64 != (long)blocks[1] / 64 && malloc(1));
    pthread_t threads[2];
    for (long me = 0; me < 2; me++) {
        pthread_spin_init(&locks[me].lock, 0);
        pthread_create(&threads[me], NULL, worker, (void *)me);
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
}
