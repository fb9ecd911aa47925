/* Finding the record that a sharing miss or an invalidation is added to. */
#define _GNU_SOURCE
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "model.h"

/* A thread makes EXACT_RECORDS records in a slot. Then it makes one for every second miss that
 * needs one, then for every fourth, and so on, with RECORDS_FOR_EACH_RATE at each step. The other
 * misses go to their instruction's latest record. Repeated misses have a latest record of their
 * own, so that one pass over shared data is never taken for contention. */
enum { EXACT_RECORDS = 1024, RECORDS_FOR_EACH_RATE = 128, MAX_HALVINGS = 30 };

static uint8_t recorded_size(const struct access *access) { return MIN(access->size, UINT8_MAX); }

/* Returns the bucket that has this slot's record for the access, or else the empty one for it. */
static struct miss **find_bucket(const struct access *access, int32_t other, bool repeated,
                                 uint32_t stack)
{
    uint64_t ip = access->site->ip;
    uint64_t key = (ip << 20) + access->address + ((uint64_t)other << 40) + ((uint64_t)stack << 50);
    for (uint64_t probe = key * HASH_MULTIPLIER >> 40;; probe++) {
        struct miss **bucket = &access->thread->misses[probe % MISS_BUCKETS];
        const struct miss *miss = *bucket;
        if (!miss)
            return bucket;
        if (miss->ip == ip && miss->address == access->address && miss->other == other &&
            miss->size == recorded_size(access) && miss->op == access->op &&
            miss->repeated == repeated && miss->stack == stack)
            return bucket;
    }
}

/* Returns whether a miss that has no record yet is to go to `latest`, rather than get one. */
static bool is_thinned_out(struct thread *thread, const struct miss *latest)
{
    if (thread->miss_count < EXACT_RECORDS || !latest || latest->slot != slot_number(thread))
        return false;
    unsigned halvings = 1 + (thread->miss_count - EXACT_RECORDS) / RECORDS_FOR_EACH_RATE;
    return halvings > MAX_HALVINGS || ++thread->misses_thinned % (1u << halvings);
}

struct miss *miss_record(const struct access *access, int32_t other, bool repeated)
{
    struct thread *thread = access->thread;
    struct miss **latest = &access->site->latest[repeated];
    struct callers callers = find_callers(thread, access->site->ip);
    struct miss **bucket = find_bucket(access, other, repeated, callers.stack);
    if (*bucket) {
        *latest = *bucket;
        return *latest;
    }
    if (is_thinned_out(thread, *latest))
        return *latest;

    struct miss *miss = new_record(thread, KIND_MISS, sizeof *miss);
    if (!miss)
        return &thread->discarded;
    *miss = (struct miss){.ip = access->site->ip,
                          .address = access->address,
                          .thread = thread->number,
                          .other = other,
                          .era = access->own->era,
                          .stack = callers.stack,
                          .slot = slot_number(thread),
                          .cpu = thread->cpu,
                          .size = recorded_size(access),
                          .op = access->op,
                          .repeated = repeated};
    for (int index = 0; index < MAX_CALLERS; index++)
        miss->callers[index] = callers.nearest[index];
    if (!thread->miss_count) /* a thread may rename itself */
        syscall(SYS_prctl, PR_GET_NAME, thread->record->name);
    note_heap_block(thread, access->address);
    if (++thread->miss_count < MISS_BUCKETS / 2) /* so that a search soon meets an empty bucket */
        *bucket = miss;
    *latest = miss;
    return miss;
}
