/* Finding the record that a sharing miss or an invalidation is added to. */
#include <sys/param.h>

#include "model.h"

/* A thread makes EXACT_RECORDS records in a slot. Then it makes one for every second miss that
 * needs one, then for every fourth, and so on, with RECORDS_FOR_EACH_RATE at each step. The other
 * misses go to their instruction's latest record. Repeated misses have a latest record of their
 * own, so that one pass over shared data is never taken for contention. */
enum { EXACT_RECORDS = 1024, RECORDS_FOR_EACH_RATE = 128, MAX_HALVINGS = 30 };
enum { MAX_WALKED_FRAMES = 16 };

/* What a frame pointer points to. */
struct frame_record {
    uintptr_t outer_frame, return_address;
};

static void find_callers(struct thread *thread, struct miss *miss)
{
    miss->callers[0] = thread->caller ? thread->caller - 1 : 0;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    /* From a coroutine's stack, a bad frame pointer could lead into a hole. */
    if (!on_own_stack(thread, frame))
        return;
    bool has_left_model = false;
    int found = 0;
    for (int step = 0; step < MAX_WALKED_FRAMES; step++) {
        if (found == MAX_CALLERS || frame >= thread->stack_top)
            return;
        const struct frame_record *record = (const struct frame_record *)frame;
        uint64_t return_address = without_tag(record->return_address);
        if (has_left_model)
            miss->callers[found++] = return_address - 1;
        else
            has_left_model = return_address == miss->ip;
        if (record->outer_frame <= frame || record->outer_frame % 8)
            return;
        frame = record->outer_frame;
    }
}

static uint8_t recorded_size(const struct access *access) { return MIN(access->size, UINT8_MAX); }

/* Returns the bucket that has this slot's record for the access, or else the empty one for it. */
static struct miss **find_bucket(const struct access *access, int32_t other, bool repeated)
{
    uint64_t ip = access->site->ip;
    uint64_t key = (ip << 20) + access->address + ((uint64_t)other << 40);
    for (uint64_t probe = key * HASH_MULTIPLIER >> 40;; probe++) {
        struct miss **bucket = &access->thread->misses[probe % MISS_BUCKETS];
        const struct miss *miss = *bucket;
        if (!miss)
            return bucket;
        if (miss->ip == ip && miss->address == access->address && miss->other == other &&
            miss->size == recorded_size(access) && miss->op == access->op &&
            miss->repeated == repeated)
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
    struct miss **bucket = find_bucket(access, other, repeated);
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
                          .slot = slot_number(thread),
                          .cpu = thread->cpu,
                          .size = recorded_size(access),
                          .op = access->op,
                          .repeated = repeated};
    find_callers(thread, miss);
    note_heap_block(thread, access->address);
    if (++thread->miss_count < MISS_BUCKETS / 2) /* so that a search soon meets an empty bucket */
        *bucket = miss;
    *latest = miss;
    return miss;
}
