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
    uint64_t slot; /* the latest that began with a review */
    uint32_t first_era_of_slot;
    struct shared_mapping *live; /* by address */
    struct maps_file file;
    struct mapping line;
} shared;

void shared_memory_reset(void)
{
    era = 0;
    shared.lock = 0;
    shared.slot = 0;
    shared.first_era_of_slot = 0;
    shared.live = NULL;
}

static void end_mapping(struct shared_mapping **link, uint32_t now)
{
    (*link)->until = now;
    *link = (*link)->next;
}

/* Puts a record of the line into the list, at `link`. Returns false if memory has run out. */
static bool add_mapping(struct thread *thread, struct shared_mapping **link,
                        const struct mapping *line, uint32_t since)
{
    struct shared_mapping *record = new_record(thread, KIND_SHARED_MAPPING, sizeof *record);
    if (!record)
        return false;
    *record = (struct shared_mapping){.start = line->start,
                                      .end = line->end,
                                      .next = *link,
                                      .process = process_number,
                                      .since = since,
                                      .until = UINT32_MAX};
    strcpy(record->text, line->text);
    *link = record;
    return true;
}

/* Brings the list into line with /proc/self/maps, and starts a new era. The caller has the lock. */
static void review(struct thread *thread, uint64_t new_mapping)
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
        bool is_listed = *link && (*link)->start < line->end;
        bool is_just_made = new_mapping >= line->start && new_mapping < line->end;
        uint32_t since = is_just_made ? now : shared.first_era_of_slot;
        if (is_listed || add_mapping(thread, link, line, since))
            link = &(*link)->next;
    }
    while (*link)
        end_mapping(link, now);
    maps_close(&shared.file);
    STORE(era, now);
}

void review_shared_memory(struct thread *thread, uint64_t new_mapping)
{
    model_lock(&shared.lock);
    review(thread, new_mapping);
    model_unlock(&shared.lock);
}

void review_once_in_slot(struct thread *thread)
{
    if (LOAD_ACQUIRE(shared.slot) >= thread->slot)
        return;
    model_lock(&shared.lock);
    if (shared.slot < thread->slot) {
        review(thread, 0);
        shared.first_era_of_slot = era;
        STORE_RELEASE(shared.slot, thread->slot);
    }
    model_unlock(&shared.lock);
}

bool is_known_as_shared(uint64_t address, uint64_t size)
{
    model_lock(&shared.lock);
    const struct shared_mapping *mapping = shared.live;
    while (mapping && mapping->end <= address)
        mapping = mapping->next;
    bool overlaps = mapping && mapping->start < address + size;
    model_unlock(&shared.lock);
    return overlaps;
}
