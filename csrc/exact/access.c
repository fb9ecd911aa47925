/* The slow path: from an access to the lines that it uses, with the counts for its instruction and
 * its slot. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>
#include <sys/param.h>

#include "activity.h"
#include "model.h"

/* Moves a page's counts into records of activity, and takes back its permits, so that the next slot
 * learns which lines are used in it. */
static void deactivate(struct thread *thread, struct thread_page *own)
{
    struct activity rows[SECTORS];
    size_t count = summarize_activity(own, arena->line_size, rows);
    own->active = 0;
    for (size_t row = 0; row < count; row++) {
        struct activity *record = new_record(thread, KIND_ACTIVITY, sizeof *record);
        if (record)
            *record = rows[row];
    }
    for (unsigned index = 0; index < SECTORS; index++) {
        if (own->reads[index])
            revoke_permit(own->permits, sector_address(own, index), READS);
        if (own->writes[index])
            revoke_permit(own->permits, sector_address(own, index), WRITES);
        own->reads[index] = own->writes[index] = 0;
    }
}

void end_slot(struct thread *thread)
{
    for (struct thread_page *own = thread->active_pages; own; own = own->next_active)
        deactivate(thread, own);
    if (thread->miss_count)
        memset(thread->misses, 0, sizeof thread->misses);
    thread->active_pages = NULL;
    thread->miss_count = 0;
    thread->last_heap_block.size = 0;
}

void change_slot(struct thread *thread)
{
    end_slot(thread);
    thread->slot = LOAD(arena->slot);
    thread->cpu = sched_getcpu();
    review_once_in_slot(thread);
}

struct site *new_site(struct thread *thread, uint64_t ip)
{
    struct site *site = new_record(thread, KIND_SITE, sizeof *site);
    if (site) {
        *site = (struct site){.ip = ip, .thread = thread->number};
        note_mapping(thread, ip);
    }
    return site;
}

/* The caller has the page's lock. */
static struct thread_page *add_thread_page(struct thread *thread, struct page *page, uint64_t start)
{
    struct thread_page *own =
        thread->spare_pages ?: new_record(thread, KIND_THREAD_PAGE, sizeof *own);
    if (!own)
        return NULL;
    thread->spare_pages = own->next_of_thread;
    if (own->history)
        memset(own->history->losses, 0, sizeof own->history->losses);
    *own = (struct thread_page){.address = start,
                                .thread = thread->number,
                                .permits = thread->permits,
                                .history = own->history,
                                .page = page,
                                .next_on_page = page->thread_pages,
                                .next_of_thread = thread->pages};
    SIGNAL_FENCE();
    STORE(page->thread_pages, own);
    SIGNAL_FENCE();
    thread->pages = own;
    return own;
}

NOINLINE static struct thread_page *find_or_add_thread_page(struct thread *thread, uint64_t start)
{
    struct page *page = page_at(start, true);
    if (!page)
        return NULL;
    model_lock(&page->lock);
    struct thread_page *own = page->thread_pages;
    while (own && own->thread != thread->number)
        own = own->next_on_page;
    bool is_new = !own;
    if (is_new)
        own = add_thread_page(thread, page, start);
    model_unlock(&page->lock);
    if (is_new)
        note_mapping(thread, start);
    return own;
}

NOINLINE static void activate(struct thread *thread, struct thread_page *own, uint64_t address)
{
    own->slot = slot_number(thread);
    own->cpu = thread->cpu;
    own->era = LOAD(era);
    own->active = 1;
    own->next_active = thread->active_pages;
    SIGNAL_FENCE();
    thread->active_pages = own;
    note_heap_block(thread, address);
}

/* Returns the thread's page for the address, which it makes active. */
INLINE struct thread_page *active_thread_page(struct thread *thread, uint64_t address)
{
    uint64_t start = address >> model_page_shift() << model_page_shift();
    struct thread_page **entry = &thread->tlb[tlb_entry(address)];
    struct thread_page *own = *entry;
    if (UNLIKELY(!own || own->address != start))
        own = *entry = find_or_add_thread_page(thread, start);
    if (own && UNLIKELY(!own->active))
        activate(thread, own, address);
    return own;
}

/* `index` is the sector in which the access starts. */
INLINE void set_masks(struct access *access, unsigned index)
{
    unsigned sector_size = 1u << shape.sector_shift;
    unsigned offset = access->address & (sector_size - 1);
    unsigned left = access->size;
    for (unsigned part = index - access->first; left; part++) {
        unsigned bytes = MIN(left, sector_size - offset);
        access->masks[part] = byte_mask(offset, bytes);
        left -= bytes;
        offset = 0;
    }
}

/* This is not one atomic step, which would cost more than the rest of a hit. Only a free can come
 * between, and then at worst the freed bytes count as used until the line is next fetched. */
INLINE void mark_used(struct thread_page *own, unsigned index, uint64_t mask)
{
    uint64_t used = LOAD(own->used[index]);
    if (mask & ~used) {
        STORE(own->used[index], used | mask);
        own->settling_hits[index] = 0;
    } else if (own->settling_hits[index] < SETTLING_HITS) {
        own->settling_hits[index]++;
    }
}

/* The bytes that a thread uses matter only to a line's next invalidation. Most lines never have
 * one, so they are followed only once a line has had its first. */
INLINE bool are_bytes_followed(const struct thread_page *own, unsigned index)
{
    bool is_contended = LOAD(own->page->contended) >> first_sector_of_line(index) & 1;
    return is_contended && own->settling_hits[index] < SETTLING_HITS && ~LOAD(own->used[index]);
}

/* Gives a permit for more accesses of this kind to the sector, if they would change nothing. */
INLINE void grant_permit(struct thread_page *own, unsigned index, unsigned op)
{
    if (shape.sector_shift != PERMIT_SHIFT || are_bytes_followed(own, index))
        return;
    unsigned state = LOAD(own->states[index]);
    if (!(state & fast_bit(op)) && !(op & WRITES && writes_change_nothing(own, index, state)))
        return;
    uint64_t start = sector_address(own, index);
    uint64_t *entry = permit_entry(own->permits, start, op);
    STORE(*entry, -start);
    /* Another thread may have taken the line meanwhile. There is no fence, so once in a long while
     * this misses that, and the hits up to the next sampled one count as having come first. */
    SIGNAL_FENCE();
    if (LOAD(own->states[index]) != state)
        STORE(*entry, 0);
}

INLINE void access_line(struct thread *thread, struct site *site, uint64_t address, unsigned size,
                        unsigned op, uint32_t weight)
{
    unsigned index = sector_in_page(address);
    struct thread_page *own = active_thread_page(thread, address);
    if (!own)
        return;
    struct access access = {.thread = thread,
                            .site = site,
                            .own = own,
                            .address = address,
                            .size = size,
                            .op = op,
                            .first = first_sector_of_line(index)};
    set_masks(&access, index);
    if (shape.has_cache && !cache_prepare(&access))
        return;
    unsigned state = LOAD(own->states[index]);
    bool in_full_cache = shape.has_cache && cache_use(&access, state & HELD);
    if (!(state & fast_bit(op)))
        acquire_line(&access, in_full_cache);
    for (unsigned part = 0; part < shape.sectors_per_line; part++)
        mark_used(own, access.first + part, access.masks[part]);
    uint32_t *counts = op & WRITES ? own->writes : own->reads;
    if (__builtin_add_overflow(counts[index], weight, &counts[index]))
        counts[index] = UINT32_MAX;
    own->ips_low[index] = site->ip;
    grant_permit(own, index, op);
}

void model_access(struct thread *thread, struct site *site, uint64_t address, uint64_t size,
                  unsigned op, uint32_t weight)
{
    uint64_t line_size = UINT64_C(1) << shape.line_shift;
    address = without_tag(address);
    while (size && !LOAD(stopped)) {
        uint64_t rest_of_line = line_size - (address & (line_size - 1));
        uint64_t bytes = MIN(size, rest_of_line);
        access_line(thread, site, address, bytes, op, weight);
        address += bytes;
        size -= bytes;
    }
}
