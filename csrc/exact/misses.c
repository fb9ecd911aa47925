/* The record that a sharing miss or an invalidation is added to. */
#include "model.h"

/* A thread makes this many records in a slot, then one for every second miss that needs one, then
 * for every fourth, and so on. The others go to their instruction's latest. Repeated misses
 * have a latest of their own, so that a sweep's are never taken for a fight's. */
enum { EXACT_RECORDS = 1024, RECORDS_FOR_EACH_RATE = 128, MAX_WALK = 16 };

static void find_callers(struct thread *thread, struct miss *miss)
{
    miss->callers[0] = thread->caller;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    /* From a coroutine's stack, a bad frame pointer could lead into a hole. */
    if (!on_own_stack(thread, frame))
        return;
    int found = -1; /* until the walk has left this library */
    for (int step = 0; step < MAX_WALK && found < CALLERS && frame < thread->stack_top;
         step++) {
        const uintptr_t *record = (const uintptr_t *)frame;
        uint64_t return_address = record[1] << 16 >> 16;
        if (found >= 0)
            miss->callers[found++] = return_address - 1;
        else if (return_address == miss->ip)
            found = 0;
        if (record[0] <= frame || record[0] % 8)
            break;
        frame = record[0];
    }
}

struct miss *miss_record(const struct access *access, uint32_t other, bool repeated)
{
    struct thread *thread = access->thread;
    struct site *site = access->site;
    struct miss **latest = &site->latest[repeated];
    uint32_t slot = thread->slot >> SLOT_SHIFT;
    uint8_t size = access->size < UINT8_MAX ? access->size : UINT8_MAX;
    uint64_t hash = ((site->ip << 20) + access->address + ((uint64_t)other << 40)) *
                        UINT64_C(0x9e3779b97f4a7c15) >>
                    40;
    struct miss **bucket, *miss;
    for (; (miss = *(bucket = &thread->misses[hash % MISS_BUCKETS])); hash++)
        if (miss->ip == site->ip && miss->address == access->address && miss->other == other &&
            miss->size == size && miss->op == access->op && miss->repeated == repeated)
            return *latest = miss;
    if (thread->miss_count >= EXACT_RECORDS && *latest && (*latest)->slot == slot) {
        unsigned rate = 1 + (thread->miss_count - EXACT_RECORDS) / RECORDS_FOR_EACH_RATE;
        if (rate > 30 || ++thread->unrecorded % (1u << rate))
            return *latest;
    }
    miss = new_record(thread, MISSES, sizeof *miss);
    if (!miss)
        return &thread->unkept;
    *miss = (struct miss){.ip = site->ip,
                          .address = access->address,
                          .thread = thread->number,
                          .other = other,
                          .era = access->block->era,
                          .slot = slot,
                          .cpu = thread->cpu,
                          .size = size,
                          .op = access->op,
                          .repeated = repeated};
    find_callers(thread, miss);
    note_heap_block(thread, access->address);
    if (++thread->miss_count < MISS_BUCKETS / 2)
        *bucket = miss;
    return *latest = miss;
}
