/* Threads may review one site at once. That only upsets an estimate, so there is no lock. */
#define _GNU_SOURCE
#include "churn.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "track.h"

enum {
    YOUNG_NS = 100 * 1000 * 1000,
    /* The evidence that a site needs: some 16,000 blocks, and so many young deaths in a row. */
    MIN_REVIEWS = 64,
    MIN_DEATHS = 5,
    /* A site that is slower than this costs under 1% to record. */
    MAX_NS_PER_BLOCK = 5000,
    /* While a probe lives, its age is checked only this seldom. */
    REVIEWS_PER_CLOCK = 8,
};

struct churn churns[HEAP_SITES];

/* The program may have replaced clock_gettime with a function that allocates. */
static uint64_t now_ns(void)
{
    struct timespec time = {0};
    int saved_errno = errno;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    errno = saved_errno;
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static struct size_range joined(struct size_range first, struct size_range second)
{
    if (!first.most)
        return second;
    return (struct size_range){MIN(first.least, second.least), MAX(first.most, second.most)};
}

static void start_again(struct churn *churn, uint64_t now)
{
    churn->start = now;
    churn->reviews = churn->deaths = 0;
    churn->probed = (struct size_range){0};
}

static void judge(uint32_t site, uint64_t now)
{
    struct churn *churn = &churns[site];
    if (churn->reviews < MIN_REVIEWS || churn->deaths < MIN_DEATHS)
        return;
    if (now - churn->start < (uint64_t)churn->reviews * CALLS_PER_REVIEW * MAX_NS_PER_BLOCK) {
        STORE(table.skips_blocks, 1);
        churn->skipped = joined(churn->skipped, churn->probed);
        STORE_RELEASE(table.sites[site].has_skipped_sizes, true);
    }
    start_again(churn, now);
}

void review_site(uint32_t site, void *block, size_t size)
{
    struct churn *churn = &churns[site];
    void *probe = LOAD(churn->probe);
    bool has_died = probe && !is_live_probe(probe);
    if (++churn->reviews % REVIEWS_PER_CLOCK && probe && !has_died)
        return;
    uint64_t now = now_ns();
    if (has_died) {
        churn->deaths++;
        judge(site, now);
    } else if (probe && now < churn->probe_birth + YOUNG_NS) {
        return;
    } else {
        start_again(churn, now);
    }
    churn->probed = joined(churn->probed, (struct size_range){size, size});
    churn->probe_birth = now;
    STORE(churn->probe, mark_as_probe(block) ? block : NULL);
}
