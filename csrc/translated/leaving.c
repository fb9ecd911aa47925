/* Going on natively, and telling hwcount how much of the run that leaves unseen.
 *
 * The program's code, stack and return addresses are untouched, so a thread leaves with a jump. The
 * whole process leaves, since a native thread could change code without the runtime knowing. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/resource.h>

#include "../common/mailbox.h"
#include "feed.h"

char program_name[sizeof channel->departures->first];
static enum departure departure = NO_DEPARTURE;
static uint64_t reported_microseconds;

static uint64_t user_microseconds(void)
{
    struct rusage usage = {0};
    RAW_SYSCALL(SYS_getrusage, RUSAGE_SELF, &usage);
    return usage.ru_utime.tv_sec * UINT64_C(1000000) + usage.ru_utime.tv_usec;
}

void restart_seen_time(void) { reported_microseconds = user_microseconds(); }

void report_seen_time(void)
{
    if (present_departure() != NO_DEPARTURE)
        return;
    uint64_t now = user_microseconds();
    uint64_t before = __atomic_exchange_n(&reported_microseconds, now, __ATOMIC_RELAXED);
    __atomic_fetch_add(&channel->seen_microseconds, now - before, __ATOMIC_RELAXED);
}

void report_departure(enum departure reason)
{
    struct departures *departures = &channel->departures[reason];
    if (!FETCH_INCREMENT(departures->count))
        memcpy(departures->first, program_name, sizeof program_name);
}

void depart(enum departure reason)
{
    report_seen_time();
    enum departure none = NO_DEPARTURE;
    if (COMPARE_AND_SWAP(departure, none, reason))
        report_departure(reason);
}

enum departure present_departure(void) { return LOAD(departure); }

void forget_departure(void) { STORE(departure, NO_DEPARTURE); }

bool must_leave(struct guest *guest)
{
    if (present_departure() == NO_DEPARTURE && !has_translator(LOAD(channel)))
        depart(DEPARTED_NO_TRANSLATOR);
    return present_departure() != NO_DEPARTURE || feed_has_stopped(guest);
}

static bool has_translated_threads(void)
{
    for (const struct guest *guest = LOAD_ACQUIRE(guests); guest; guest = guest->next)
        if (__atomic_load_n(&guest->tid, __ATOMIC_SEQ_CST) > 0)
            return true;
    return false;
}

void *leave_for_good(struct guest *guest, uint64_t ip)
{
    __atomic_store_n(&guest->tid, NOT_TRANSLATED, __ATOMIC_SEQ_CST);
    if (!has_translated_threads())
        give_back_handlers();
    return with_signals(guest, ip, (void *)ip);
}

void *leave_at(struct guest *guest, uint64_t ip)
{
    defer_all_signals(guest); /* from here on a handler would run at once, on the runtime's stack */
    feed_end_thread(guest, false);
    return feed_leave(guest, ip);
}

void *leave_before_call(struct guest *guest, enum departure reason)
{
    depart(reason);
    return leave_at(guest, guest->ip);
}
