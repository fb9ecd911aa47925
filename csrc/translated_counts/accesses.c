/* Giving the counting model the accesses that had no permit. */
#define _GNU_SOURCE
#include "counts_feed.h"

NOINLINE static void add_to_place(const struct stop *stop, struct guest *guest, uint32_t events)
{
    struct counted_events **place = tally_of(stop, guest);
    if (!*place && (*place = take_records(TABLE_EVENTS, 1))) {
        (*place)->ip = stop->ip;
        (*place)->mapping = unit_at(stop)->mapping;
    }
    if (*place)
        add_events((*place)->counts, MIX_KINDS, events);
}

INLINE void count_events(const struct stop *stop, struct guest *guest, uint32_t events)
{
    add_events(counted(guest)->record->counts, 0, events);
    if (UNLIKELY(ledger->keeps_places) && events)
        add_to_place(stop, guest, events);
}

/* The mix has one access for the operand. A string, a gather or a tile makes one for each line. */
static void access_part(const struct stop *stop, struct guest *guest, uint64_t address,
                        uint64_t size)
{
    struct counted_guest *own = counted(guest);
    unsigned kind = stop->operand.kind;
    bool has_many = kind == STOP_STRING || kind == STOP_GATHER || kind == STOP_TILE;
    for (uint64_t line = address & -MODEL_LINE_BYTES; size && line < address + size;
         line += MODEL_LINE_BYTES) {
        uint32_t events = access_caches(own->core, line, stop->operand.op);
        if (has_many && own->has_begun_operand)
            events |= 1 << COUNT_FURTHER_ACCESSES;
        own->has_begun_operand = true;
        count_events(stop, guest, events);
    }
    if (kind == STOP_STRING)
        note_string(guest, size);
}

void *feed_access(struct stop *stop, struct guest *guest)
{
    const struct operand *operand = &stop->operand;
    void *resume = (char *)stop + stop->resume;
    if (LIKELY(is_simple(operand))) {
        uint64_t address = simple_address(stop, guest);
        __builtin_prefetch((const void *)address); /* so that a real miss overlaps this work */
        if (LIKELY(address % MODEL_LINE_BYTES + operand->size <= MODEL_LINE_BYTES)) {
            count_events(stop, guest, access_caches(counted(guest)->core, address, operand->op));
            return resume;
        }
    }
    counted(guest)->has_begun_operand = false;
    visit_parts(stop, guest, access_part);
    return resume;
}
