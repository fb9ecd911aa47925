#define _GNU_SOURCE
#include "translator.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "../common/compiler.h"

/* Requests come in bursts, and waking up takes longer than most of them do. */
enum { YIELDS_BEFORE_SLEEP = 500, SLEEP_NANOSECONDS = 200000000 };

int hwc_channel_serve(struct channel *channel)
{
    static struct robust_list_head head;
    static struct robust_list entry = {&head.list};
    head.list.next = &entry;
    head.futex_offset = (intptr_t)&channel->translator - (intptr_t)&entry;
    STORE(channel->translator, syscall(SYS_gettid));
    return syscall(SYS_set_robust_list, &head, sizeof head) ? -errno : 0;
}

/* It takes the mailboxes in turn, so that no process starves another. */
static int next_request(struct channel *channel)
{
    static int latest;
    for (int step = 1; step <= MAILBOXES; step++)
        if (LOAD_ACQUIRE(channel->states[(latest + step) % MAILBOXES]) == MAILBOX_ASKED)
            return latest = (latest + step) % MAILBOXES;
    return -1;
}

/* A thread may be killed at any moment, by a signal or by another thread's exit or exec. */
static void free_abandoned_mailboxes(struct channel *channel)
{
    for (int number = 0; number < MAILBOXES; number++) {
        int32_t owner = LOAD(channel->owners[number]);
        bool has_died = owner > 0 && kill(owner, 0) && errno == ESRCH;
        if (has_died && LOAD_ACQUIRE(channel->states[number]) != MAILBOX_ASKED)
            COMPARE_AND_SWAP(channel->owners[number], owner, NO_OWNER);
    }
}

int hwc_channel_wait(struct channel *channel)
{
    int number = next_request(channel);
    for (int turn = 0; number < 0 && turn < YIELDS_BEFORE_SLEEP; turn++) {
        sched_yield();
        number = next_request(channel);
    }
    if (number >= 0)
        return number;
    free_abandoned_mailboxes(channel);
    __atomic_store_n(&channel->translator_sleeps, 1, __ATOMIC_SEQ_CST);
    uint32_t rings = __atomic_load_n(&channel->doorbell, __ATOMIC_SEQ_CST);
    if ((number = next_request(channel)) < 0) {
        struct timespec limit = {0, SLEEP_NANOSECONDS};
        syscall(SYS_futex, &channel->doorbell, FUTEX_WAIT, rings, &limit);
        number = next_request(channel);
    }
    STORE(channel->translator_sleeps, 0);
    return number;
}

void hwc_channel_answer(struct channel *channel, int number)
{
    __atomic_store_n(&channel->states[number], MAILBOX_ANSWERED, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&channel->sleepers[number], __ATOMIC_SEQ_CST))
        syscall(SYS_futex, &channel->states[number], FUTEX_WAKE, 1);
}
