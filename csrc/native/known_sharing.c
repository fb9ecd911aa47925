/* Two threads whose sharing is known, for `hwcount doctor --check`. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

#include "../common/compiler.h"
#include "clock.h"
#include "known_work.h"

enum { APART_BYTES = 256, BATCH = 16384, READ_PAUSE_NS = 10000000 };

/* It is exported so that it has a name even in a stripped library. */
EXPORT uint64_t hwc_known_tallies[2 * APART_BYTES / 8] ALIGNED(APART_BYTES);

static int start_on(pthread_t *thread, int cpu, void *(*work)(void *), void *argument)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = pthread_attr_setaffinity_np(&attributes, sizeof only, &only);
    if (!error)
        error = pthread_create(thread, &attributes, work, argument);
    pthread_attr_destroy(&attributes);
    return -error;
}

struct worker {
    uint64_t *tally, nanoseconds;
    const volatile uint64_t *seldom_read; /* or NULL */
};

static void *count_hits(void *argument)
{
    const struct worker own = *(struct worker *)argument;
    uint64_t now, next_read = 0;
    while ((now = nanoseconds(CLOCK_THREAD_CPUTIME_ID)) < own.nanoseconds) {
        if (own.seldom_read && now >= next_read) {
            (void)*own.seldom_read;
            next_read += READ_PAUSE_NS;
        }
        for (int hit = 0; hit < BATCH; hit++) {
            /* Not every PMU samples an atomic as a load, so there is a plain load as well. */
            (void)*(volatile uint64_t *)own.tally;
            __atomic_fetch_add(own.tally, 1, __ATOMIC_SEQ_CST);
        }
    }
    return NULL;
}

EXPORT int hwc_known_sharing(int tallies, int milliseconds, int first_cpu, int second_cpu)
{
    uint64_t length = milliseconds * UINT64_C(1000000);
    struct worker first = {hwc_known_tallies, length, NULL};
    struct worker second = {hwc_known_tallies + APART_BYTES / 8, length, NULL};
    if (tallies == HWC_TALLIES_PACKED)
        second.tally = first.tally + 1;
    if (tallies == HWC_TALLIES_SELDOM_READ)
        second.seldom_read = first.tally + 1;
    pthread_t threads[2];
    uint64_t start = nanoseconds(CLOCK_MONOTONIC);
    int error = start_on(&threads[0], first_cpu, count_hits, &first);
    if (error)
        return error;
    error = start_on(&threads[1], second_cpu, count_hits, &second);
    if (!error)
        pthread_join(threads[1], NULL);
    pthread_join(threads[0], NULL);
    if (!error && nanoseconds(CLOCK_MONOTONIC) - start > length * 3 / 2)
        return -EBUSY;
    return error;
}

struct hand_over {
    void **chain;
    uint64_t links, rounds;
    bool caller_writes;
    uint64_t turn ALIGNED(APART_BYTES); /* the writer has the even ones */
};

static void take_turns(struct hand_over *shared, bool writes)
{
    const struct hand_over own = {.chain = shared->chain, shared->links, shared->rounds};
    for (uint64_t turn = !writes; turn < 2 * own.rounds; turn += 2) {
        while (LOAD_ACQUIRE(shared->turn) != turn)
            continue;
        void *volatile *link = own.chain;
        if (writes)
            for (uint64_t left = own.links; left; left--, link = *link)
                link[1] = NULL;
        else
            hwc_chase(own.chain, own.links);
        STORE_RELEASE(shared->turn, turn + 1);
    }
    /* A core that falls idle may write its cache back before the other has read it. */
    while (LOAD_ACQUIRE(shared->turn) != 2 * own.rounds)
        continue;
}

static void *partner(void *argument)
{
    struct hand_over *shared = argument;
    take_turns(shared, !shared->caller_writes);
    return NULL;
}

int hwc_hand_over(void *chain, uint64_t links, uint64_t rounds, int caller_writes, int other_cpu)
{
    struct hand_over shared = {chain, links, rounds, caller_writes, 0};
    pthread_t thread;
    int error = start_on(&thread, other_cpu, partner, &shared);
    if (error)
        return error;
    take_turns(&shared, caller_writes);
    pthread_join(thread, NULL);
    return 0;
}
