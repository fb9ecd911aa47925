/* Two threads wait in the way that the argument names. A comment marks the line of each wait. */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "busy.h"

static const char *mode;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_item = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t phase;
static pthread_spinlock_t quick_lock;
static int items;
static _Alignas(256) int produced;
static _Alignas(256) struct { _Alignas(256) long turn; } sides[2];

static int is(const char *name) { return !strcmp(mode, name); }

static void consume(int round)
{
    if (is("condition")) {
        pthread_mutex_lock(&table_lock);
        while (items <= round)
            pthread_cond_wait(&has_item, &table_lock); // condition
        pthread_mutex_unlock(&table_lock);
    } else if (is("yield")) {
        while (__atomic_load_n(&produced, __ATOMIC_ACQUIRE) <= round)
            sched_yield(); // yield
    } else {
        while (__atomic_load_n(&produced, __ATOMIC_ACQUIRE) <= round) {} // spin
    }
    busy(1);
}

static void produce(int round)
{
    busy(5);
    __atomic_store_n(&produced, round + 1, __ATOMIC_RELEASE);
    pthread_mutex_lock(&table_lock);
    items++;
    pthread_cond_signal(&has_item);
    pthread_mutex_unlock(&table_lock);
}

/* Each thread spins on a line of its own, which only the other writes. */
static void ping_pong(long id, long partner)
{
    for (long turn = 1; turn < (id == partner ? 800000000 : 20000000); turn++) {
        __atomic_store_n(&sides[partner].turn, turn, __ATOMIC_RELEASE);
        while (__atomic_load_n(&sides[id].turn, __ATOMIC_ACQUIRE) < turn) {}
    }
}

/* Both spin on one word, and the stores to it are too quick to be sampled. */
static void take_turns(long id)
{
    for (long turn = id; turn < 8000000; turn += 2) {
        while (__atomic_load_n(&sides[0].turn, __ATOMIC_ACQUIRE) != turn) {}
        __atomic_store_n(&sides[0].turn, turn + 1, __ATOMIC_RELEASE);
    }
}

/* Each resets its own flag, and the other's store to that is too quick to be sampled. */
static void pass_baton(long id)
{
    for (long turn = 0; turn < 2000000; turn++) {
        if (turn || id)
            while (!__atomic_load_n(&sides[id].turn, __ATOMIC_ACQUIRE)) {}
        __atomic_store_n(&sides[id].turn, 0, __ATOMIC_RELAXED);
        for (int step = 0; step < 20; step++)
            __asm__ volatile("");
        __atomic_store_n(&sides[1 - id].turn, 1, __ATOMIC_RELEASE);
    }
}

static inline void relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}

/* The waits are shorter than the sampling period, and far longer than a line's transfer. */
static void meet_often(long id)
{
    for (long turn = 1; turn < 4000; turn++) {
        busy((turn + id) % 2 ? 0.05 : 0.15);
        __atomic_store_n(&sides[id].turn, turn, __ATOMIC_RELEASE);
        while (__atomic_load_n(&sides[1 - id].turn, __ATOMIC_ACQUIRE) < turn)
            relax();
    }
}

static void take_round(long id, int round)
{
    if (is("mutex")) {
        busy(1);
        pthread_mutex_lock(&table_lock); // mutex
        busy(3);
        pthread_mutex_unlock(&table_lock);
    } else if (is("spinlock")) {
        busy(1);
        pthread_spin_lock(&quick_lock); // spinlock
        busy(3);
        pthread_spin_unlock(&quick_lock);
    } else if (is("barrier")) {
        busy(id ? 1 : 5);
        pthread_barrier_wait(&phase); // barrier
    } else if (is("straggler")) {
        busy(id ? 1 : 5);
    } else if (is("balanced") || is("pool")) {
        busy(4);
    } else {
        (id ? consume : produce)(round);
    }
}

static void *work(void *argument)
{
    long id = (long)argument;
    if (is("ping_pong") || is("solitaire"))
        ping_pong(id, is("solitaire") ? id : 1 - id);
    else if (is("take_turns"))
        take_turns(id);
    else if (is("pass_baton"))
        pass_baton(id);
    else if (is("meet_often"))
        meet_often(id);
    else
        for (int round = 0; round < ROUNDS; round++)
            take_round(id, round);
    return NULL;
}

static void *await_work(void *unused)
{
    static sem_t never;
    sem_init(&never, 0, 0);
    sem_wait(&never);
    return unused;
}

__attribute__((noinline)) static int work_beside_another(void)
{
    pthread_t other;
    pthread_create(&other, NULL, work, NULL);
    busy(ROUNDS * 4 / 5);
    return !!pthread_join(other, NULL); // join
}

int main(int count, char **words)
{
    pthread_t threads[3];
    mode = words[1];
    pthread_barrier_init(&phase, NULL, 2);
    pthread_spin_init(&quick_lock, 0);
    if (is("pool"))
        pthread_create(&threads[2], NULL, await_work, NULL);
    if (is("join")) {
        mode = "balanced";
        return work_beside_another();
    }
    for (long id = 0; id < 2; id++)
        pthread_create(&threads[id], NULL, work, (void *)id);
    for (long id = 0; id < 2; id++)
        pthread_join(threads[id], NULL);
}
