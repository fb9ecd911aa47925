/* Which shared mappings a process has, and when. Each process has a model of its own, so hwcount
 * must know which accesses other processes could have felt.
 *
 * An address can be private at one moment and shared at the next, so every change starts an era,
 * and records carry theirs. The feeds tell of the changes that they see. The others are found in
 * the next slot, and count from the start of the one in which they were made. */
#include <string.h>

#include "model.h"

uint32_t era;

static struct {
    int lock;
    uint64_t slot;
    uint32_t first_era_of_slot;
    struct shared_mapping *live; /* by address */
    struct maps_file file;
    struct mapping line;
} shared;

void shared_memory_reset(void)
{
    shared.lock = shared.slot = shared.first_era_of_slot = era = 0;
    shared.live = NULL;
}

static void end_mapping(struct shared_mapping **link, uint32_t now)
{
    (*link)->until = now;
    *link = (*link)->next;
}

/* Under the lock. The mapping at `made`, if any, is known to be new. */
static void review(struct thread *thread, uint64_t made)
{
    if (!maps_open(&shared.file))
        return;
    uint32_t now = era + 1;
    struct shared_mapping **link = &shared.live;
    for (struct mapping *line = &shared.line; maps_next(&shared.file, line);) {
        if (!line->shared)
            continue;
        while (*link && (*link)->start < line->end && strcmp((*link)->text, line->text))
            end_mapping(link, now);
        if (!*link || (*link)->start >= line->end) {
            struct shared_mapping *record = new_record(thread, SHARED_MAPS, sizeof *record);
            if (!record)
                continue;
            bool is_new = made >= line->start && made < line->end;
            *record = (struct shared_mapping){.start = line->start,
                                              .end = line->end,
                                              .next = *link,
                                              .process = process,
                                              .since = is_new ? now : shared.first_era_of_slot,
                                              .until = UINT32_MAX};
            strcpy(record->text, line->text);
            *link = record;
        }
        link = &(*link)->next;
    }
    while (*link)
        end_mapping(link, now);
    maps_close(&shared.file);
    STORE(era, now);
}

void review_shared_memory(struct thread *thread, uint64_t made)
{
    lock(&shared.lock);
    review(thread, made);
    unlock(&shared.lock);
}

void review_once_in_slot(struct thread *thread)
{
    if (ACQUIRE(shared.slot) >= thread->slot)
        return;
    lock(&shared.lock);
    if (shared.slot < thread->slot) {
        review(thread, 0);
        shared.first_era_of_slot = era;
        RELEASE(shared.slot, thread->slot);
    }
    unlock(&shared.lock);
}

bool is_known_as_shared(uint64_t address, uint64_t size)
{
    lock(&shared.lock);
    const struct shared_mapping *mapping = shared.live;
    while (mapping && mapping->end <= address)
        mapping = mapping->next;
    bool overlaps = mapping && mapping->start < address + size;
    unlock(&shared.lock);
    return overlaps;
}
