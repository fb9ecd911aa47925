/* The records of where the counts fall. Each thread has its own, so that it needs no atomics. */
#define _GNU_SOURCE
#include "../common/own_memory.h"
#include "emulated_counts.h"

enum { FIRST_PLACE_COUNT = 4096 };

COLD static bool make_room(struct thread *thread, uint32_t number)
{
    size_t count = FIRST_PLACE_COUNT;
    while (count <= number)
        count *= 2;
    size_t old_bytes = thread->place_count * sizeof *thread->places;
    size_t bytes = count * sizeof *thread->places;
    void *places = old_bytes ? mremap(thread->places, old_bytes, bytes, MREMAP_MAYMOVE)
                             : map_own_memory(bytes, -1);
    if (!places || places == MAP_FAILED) {
        STORE(ledger->memory_refused, 1);
        return false;
    }
    thread->places = places;
    thread->place_count = count;
    return true;
}

/* Returns NULL if there is no memory. */
static struct place *place_of(struct thread *thread, const struct instruction *instruction)
{
    uint32_t number = instruction->number;
    if (number >= thread->place_count &&
        (LOAD(ledger->memory_refused) || !make_room(thread, number)))
        return NULL;
    return &thread->places[number];
}

static struct counted_instruction *record_instructions(const struct block *block)
{
    struct counted_instruction *records = take_records(TABLE_INSTRUCTIONS, block->count);
    for (size_t index = 0; records && index < block->count; index++) {
        const struct instruction *each = &block->instructions[index];
        records[index] = (struct counted_instruction){
            .ip = each->ip, .mapping = each->mapping, .mix = each->decoded.mix};
    }
    return records;
}

void add_run_to_places(struct thread *thread, const struct block *block)
{
    struct place *place = place_of(thread, block->instructions);
    if (!place || (!place->runs && !(place->runs = record_instructions(block))))
        return;
    for (size_t index = 0; index < block->count; index++)
        place->runs[index].runs++;
}

void add_events_to_place(struct thread *thread, const struct instruction *at, uint32_t events)
{
    struct place *place = place_of(thread, at);
    if (!place)
        return;
    if (!place->events && (place->events = take_records(TABLE_EVENTS, 1))) {
        place->events->ip = at->ip;
        place->events->mapping = at->mapping;
    }
    if (place->events)
        add_events(place->events->counts, MIX_KINDS, events);
}

void drop_places(struct thread *thread)
{
    if (thread->places)
        munmap(thread->places, thread->place_count * sizeof *thread->places);
}
