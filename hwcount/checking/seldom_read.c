/* Harmless sharing, for the sources that need a program of their own. One thread updates its word
 * flat out. Another does private work, and reads the next word 100 times a second.
 * Usage: seldom_read ROUNDS */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { APART_BYTES = 256, BATCH = 16384, PAUSE_NS = 10000000 };

static alignas(APART_BYTES) atomic_long words[2];
static alignas(APART_BYTES) atomic_long private_tally;
static alignas(APART_BYTES) long rounds;

static long long pause_number(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * 1000000000LL + now.tv_nsec) / PAUSE_NS;
}

static void *update(void *unused)
{
    for (long left = rounds; left > 0; left--)
        words[0]++;
    return unused;
}

static void *read_seldom(void *unused)
{
    long long last = 0;
    for (long left = rounds; left > 0; left--) {
        private_tally++;
        if (left % BATCH == 0 && pause_number() != last) {
            last = pause_number();
            private_tally += words[1];
        }
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t writer, reader;
    rounds = argc > 1 ? atol(argv[1]) : 0;
    if (pthread_create(&writer, NULL, update, NULL) ||
        pthread_create(&reader, NULL, read_seldom, NULL))
        return 1;
    return pthread_join(writer, NULL) || pthread_join(reader, NULL);
}
