/* patterns NAME ROUNDS: accesses whose misses follow from their construction. Threads take strict
 * turns. What is counted is in the functions poke, poke_wide and peek. */
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_THREADS = 100, LINE = 64 };
static _Alignas(4096) char data[1 << 20];
static struct {
    _Alignas(256) sem_t turn;
} threads[MAX_THREADS];
static long rounds, thread_count = 2;
static const char *name;

typedef uint64_t __attribute__((aligned(1))) loose_word;
#define COUNTED __attribute__((noinline)) void
COUNTED poke(volatile char *place) { *place = 1; }
COUNTED poke_wide(volatile loose_word *place) { *place = 1; }
COUNTED peek(volatile char *place) { (void)*place; }

static int is(const char *other) { return !strcmp(name, other); }

static void step(long self) {
    if (is("false") || is("many") || is("crash") || is("exit"))
        poke(data + 8 * (self % 2) + 16 * (is("many") ? self / 2 % 4 : 0));
    else if (is("true"))
        poke(data);
    else if (is("bytes"))
        poke(data + self);
    else if (is("next line"))
        poke(data + LINE * self);
    else if (is("straddle")) /* true on the first line, and false on the second */
        self ? (poke(data + LINE - 1), poke(data + LINE + 8)) : poke_wide((void *)(data + LINE - 4));
    else if (is("third")) /* 0 reads what 2 writes, though 1 took the line from it */
        self ? poke(data + (self == 1 ? 8 : 0)) : peek(data);
}

static void *take_turns(void *argument) {
    long self = (long)argument;
    for (long round = 0; round < rounds; round++) {
        sem_wait(&threads[self].turn);
        step(self);
        sem_post(&threads[(self + 1) % thread_count].turn);
    }
    return NULL;
}

int main(int argc, char **argv) {
    name = argv[1];
    rounds = atol(argv[argc - 1]);
    for (long round = 0; round < rounds && is("sweep"); round++)
        for (size_t at = 0; at < sizeof data; at += 8)
            peek(data + at);
    for (long round = 0; round < rounds && is("stride"); round++)
        for (size_t at = 0; at < 16 * 4096; at += 4096)
            peek(data + at);
    if (is("sweep") || is("stride"))
        return 0;
    thread_count = is("many") ? MAX_THREADS : is("third") ? 3 : 2;
    pthread_t handles[MAX_THREADS];
    for (long index = 0; index < thread_count; index++)
        sem_init(&threads[index].turn, 0, !index);
    for (long index = 1; index < thread_count; index++)
        pthread_create(&handles[index], NULL, take_turns, (void *)index);
    take_turns(0);
    if (is("crash"))
        *(volatile int *)8 = 0;
    if (is("exit"))
        _exit(3);
    for (long index = 1; index < thread_count; index++)
        pthread_join(handles[index], NULL);
    return 0;
}
