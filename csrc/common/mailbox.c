#define _GNU_SOURCE
#include "mailbox.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "compiler.h"
#include "profiler.h"

/* Most answers come sooner than a sleep would end. Waits are counted in ticks and not by the clock,
 * so that a job which is stopped for an hour does not give up when it goes on. */
enum { YIELDS_BEFORE_SLEEP = 2000, TICK_NANOSECONDS = 10000000, MAX_TICKS = 2000 };

bool has_translator(const struct channel *channel)
{
    return !(LOAD(channel->translator) & FUTEX_OWNER_DIED);
}

static void sleep_for_a_tick(uint32_t *word, uint32_t value)
{
    struct timespec tick = {0, TICK_NANOSECONDS};
    syscall(SYS_futex, word, FUTEX_WAIT, value, &tick);
}

struct mailbox *claim_mailbox(struct channel *channel)
{
    struct thread_ids ids;
    int32_t owner = profiler_ids(&ids) ? (int32_t)ids.tid : UNKNOWN_OWNER;
    for (int tick = 0; tick < MAX_TICKS && has_translator(channel); tick++) {
        for (int number = 0; number < MAILBOXES; number++) {
            int32_t nobody = NO_OWNER;
            if (COMPARE_AND_SWAP(channel->owners[number], nobody, owner))
                return &channel->mailboxes[number];
        }
        uint32_t never_woken = 0;
        sleep_for_a_tick(&never_woken, 0);
    }
    return NULL;
}

static bool is_answered(const uint32_t *state)
{
    return __atomic_load_n(state, __ATOMIC_SEQ_CST) == MAILBOX_ANSWERED;
}

bool ask_translator(struct channel *channel, struct mailbox *mailbox)
{
    int number = mailbox - channel->mailboxes;
    uint32_t *state = &channel->states[number];
    STORE(channel->sleepers[number], 0);
    STORE_RELEASE(*state, MAILBOX_ASKED);
    __atomic_fetch_add(&channel->doorbell, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&channel->translator_sleeps, __ATOMIC_SEQ_CST))
        syscall(SYS_futex, &channel->doorbell, FUTEX_WAKE, 1);
    /* A yield returns at once if the translator has a CPU of its own, and else gives it this. */
    for (int turn = 0; turn < YIELDS_BEFORE_SLEEP && !is_answered(state); turn++)
        syscall(SYS_sched_yield);
    __atomic_store_n(&channel->sleepers[number], 1, __ATOMIC_SEQ_CST);
    for (int tick = 0; tick < MAX_TICKS && !is_answered(state) && has_translator(channel); tick++)
        sleep_for_a_tick(state, MAILBOX_ASKED);
    if (is_answered(state))
        return true;
    /* Each later program of the run would otherwise wait as long again. */
    __atomic_fetch_or(&channel->translator, FUTEX_OWNER_DIED, __ATOMIC_RELAXED);
    return false;
}

void free_mailbox(struct channel *channel, struct mailbox *mailbox)
{
    STORE_RELEASE(channel->owners[mailbox - channel->mailboxes], NO_OWNER);
}
