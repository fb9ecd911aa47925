/* The slow path: from an access to the lines that it uses, with the counts for its instruction and
 * its slot. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>
#include <sys/param.h>

#include "activity.h"
#include "cache.h"

/* Nearly every run has lines of 64 bytes. If it has a cache, the number of sets is a power of two,
 * and so a line's set is also its index in the tables of permits. The hottest code is compiled
 * again for such runs, so that its shifts and its loops over sectors are constants. */
INLINE struct shape usual_shape(bool has_cache)
{
    return (struct shape){.sector_shift = PERMIT_SHIFT,
                          .line_shift = PERMIT_SHIFT,
                          .sectors_per_line = 1,
                          .has_cache = has_cache,
                          .is_usual = true,
                          .set_count = shape.set_count};
}

/* Its parts would otherwise each wait for memory in turn. */
INLINE void prefetch_page(const struct thread_page *thread_page)
{
    for (size_t offset = 0; offset < sizeof *thread_page; offset += PERMIT_BYTES)
        __builtin_prefetch((const char *)thread_page + offset, 1);
}

/* Moves a page's counts into records of activity, and takes back its permits, so that the next slot
 * learns which lines are used in it. */
static void deactivate(struct thread *thread, struct thread_page *own)
{
    struct activity rows[SECTORS];
    size_t count = shape.is_usual ? summarize_activity(own, PERMIT_BYTES, rows)
                                  : summarize_activity(own, arena->line_size, rows);
    own->active = 0;
    for (size_t row = 0; row < count; row++) {
        struct activity *record = new_record(thread, KIND_ACTIVITY, sizeof *record);
        if (record)
            *record = rows[row];
    }
    for (unsigned index = 0; index < SECTORS; index++) {
        struct sector_use *use = &own->uses[index];
        uint64_t start = own->address + index * PERMIT_BYTES;
        if (use->reads)
            revoke_permit(thread->permits, start, READS);
        if (use->writes)
            revoke_permit(thread->permits, start, WRITES);
        use->reads = use->writes = 0;
    }
}

void end_slot(struct thread *thread)
{
    for (struct thread_page *own = thread->active_pages; own; own = own->next_active) {
        if (own->next_active)
            prefetch_page(own->next_active);
        deactivate(thread, own);
    }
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
    if (own->history) {
        memset(own->history->losses, 0, sizeof own->history->losses);
        memset(own->history->cache_hints, 0, sizeof own->history->cache_hints);
    }
    *own = (struct thread_page){.address = start,
                                .thread = thread->number,
                                .owner = thread,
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

static void activate(struct thread *thread, struct thread_page *own, uint64_t address)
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

/* Returns the thread's page for the address, ready for use, or NULL if memory has run out. */
NOINLINE static struct thread_page *prepare_page(struct thread *thread, uint64_t address)
{
    uint64_t start = address >> model_page_shift() << model_page_shift();
    struct thread_page **entry = &thread->tlb[tlb_entry(address)];
    struct thread_page *own = *entry;
    if (!own || own->address != start)
        own = find_or_add_thread_page(thread, start);
    if (!own || (shape.has_cache && !cache_prepare(thread, own)))
        return NULL;
    if (!own->active) {
        prefetch_page(own); /* its other lines are likely to follow */
        activate(thread, own, address);
    }
    return *entry = own;
}

INLINE struct thread_page *page_for(struct thread *thread, uint64_t address, struct shape shape)
{
    unsigned page_shift = shape.sector_shift + SECTORS_SHIFT;
    struct thread_page *own = thread->tlb[(address >> page_shift) % TLB_ENTRIES];
    if (LIKELY(own && own->address == address >> page_shift << page_shift && own->active))
        return own;
    return prepare_page(thread, address);
}

/* Sets the masks of the sectors that these bytes of one line lie in. */
INLINE void set_masks(uint64_t *masks, uint64_t address, unsigned size, struct shape shape)
{
    unsigned sector_size = 1u << shape.sector_shift;
    unsigned start = address & ((1u << shape.line_shift) - 1), end = start + size;
    if (shape.sectors_per_line == 1) {
        masks[0] = byte_mask(start, size);
        return;
    }
    for (unsigned part = 0; part < shape.sectors_per_line; part++) {
        unsigned from = MAX(start, part * sector_size), to = MIN(end, (part + 1) * sector_size);
        masks[part] = from < to ? byte_mask(from % sector_size, to - from) : 0;
    }
}

/* This is not one atomic step, which would cost more than the rest of a hit. Only a free can come
 * between, and then at worst the freed bytes count as used until the line is next fetched. */
INLINE void mark_used(struct sector_use *use, uint64_t mask)
{
    uint64_t before = LOAD(use->bytes);
    STORE(use->bytes, before | mask);
    if (mask & ~before)
        use->settling_hits = 0;
    else if (use->settling_hits < HITS_TO_SETTLE_FOUGHT_OVER)
        use->settling_hits++;
}

/* Returns whether no access of this kind to a contended sector could teach the model anything. */
static bool is_fully_known(const struct thread_page *own, unsigned index, unsigned state,
                           unsigned op)
{
    if (state & PENDING || ~LOAD(own->uses[index].bytes))
        return false;
    return state & fast_bit(op) || !~LOAD(LOAD_ACQUIRE(own->history)->published_writes[index]);
}

/* Which bytes a thread uses matters only to the class of a line's next miss or invalidation. Most
 * lines never have one, so their bytes are followed only after a first invalidation. */
NOINLINE static void grant_contended(struct thread_page *own, uint64_t address, unsigned op)
{
    unsigned index = sector_in_page(address), state = LOAD(own->states[index]);
    unsigned needed = op & WRITES ? HELD | EXCLUSIVE : HELD;
    bool is_fought_over = LOAD(own->page->fought_over) >> first_sector_of_line(index) & 1;
    unsigned hits = is_fought_over ? HITS_TO_SETTLE_FOUGHT_OVER : HITS_TO_SETTLE_HANDED_OVER;
    if ((state & needed) != needed)
        return;
    if (own->uses[index].settling_hits < hits && !is_fully_known(own, index, state, op))
        return;
    STORE(own->uses[index].had_permit, 1);
    /* If another thread is taking the line, either that finds the permit, or this finds the state.
     */
    uint64_t *entry = permit_entry(own->owner->permits, address, op);
    __atomic_store_n(entry, -(address & -PERMIT_BYTES), __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&own->states[index], __ATOMIC_SEQ_CST) != state)
        STORE(*entry, 0);
}

/* Gives a permit for more accesses of this kind to the sector, if the model need not see them. */
INLINE void grant_permit(struct thread *thread, struct thread_page *own, unsigned first,
                         uint64_t address, unsigned op)
{
    if (UNLIKELY(LOAD(own->page->contended) >> first & 1))
        return grant_contended(own, address, op);
    /* A fence here would slow every sweep over an array. Without one, a line's first invalidation
     * may pass the permit by, and the hits up to the next sampled one count as having come first.
     */
    unsigned index = address / PERMIT_BYTES % SECTORS;
    uint64_t *entry = permit_entry(thread->permits, address, op);
    STORE(own->uses[index].had_permit, 1);
    STORE(*entry, -(address & -PERMIT_BYTES));
    SIGNAL_FENCE();
    if (UNLIKELY(!(LOAD(own->states[index]) & fast_bit(op))))
        STORE(*entry, 0);
}

NOINLINE static void change_state(struct thread_page *own, struct site *site, uint64_t address,
                                  unsigned size, unsigned op, enum cache_outcome outcome)
{
    struct access access = {.thread = own->owner,
                            .site = site,
                            .own = own,
                            .address = address,
                            .size = size,
                            .op = op,
                            .first = first_sector_of_line(sector_in_page(address))};
    set_masks(access.masks, address, size, shape);
    acquire_line(&access, outcome);
}

INLINE void access_line(struct thread *thread, struct site *site, uint64_t address, unsigned size,
                        unsigned op, uint32_t weight, struct shape shape)
{
    struct thread_page *own = page_for(thread, address, shape);
    if (UNLIKELY(!own))
        return;
    unsigned index = (address >> shape.sector_shift) % SECTORS;
    unsigned first = index & -shape.sectors_per_line;
    enum cache_outcome outcome = IN_CACHE;
    if (shape.has_cache) {
        uint64_t line = address >> shape.line_shift << shape.line_shift;
        outcome = cache_use(thread, &own->history->cache_hints[first], line, shape);
    }
    if (!(LOAD(own->states[index]) & fast_bit(op))) {
        change_state(own, site, address, size, op, outcome);
    } else if (outcome != IN_CACHE) { /* no other thread has to know that it is fetched again */
        count_miss_after_eviction(site, outcome);
        for (unsigned part = 0; part < shape.sectors_per_line; part++)
            begin_use(&own->uses[first + part]);
    }

    uint64_t masks[MAX_SECTORS_PER_LINE];
    set_masks(masks, address, size, shape);
    for (unsigned part = 0; part < shape.sectors_per_line; part++)
        mark_used(&own->uses[first + part], masks[part]);
    uint32_t *count = op & WRITES ? &own->uses[index].writes : &own->uses[index].reads;
    if (__builtin_add_overflow(*count, weight, count))
        *count = UINT32_MAX;
    own->uses[index].ip_low = site->ip;
    own->uses[index].offset = address & ((1u << shape.sector_shift) - 1);
    if (shape.sector_shift == PERMIT_SHIFT)
        grant_permit(thread, own, first, address, op);
}

NOINLINE static void access_lines(struct thread *thread, struct site *site, uint64_t address,
                                  uint64_t size, unsigned op, uint32_t weight)
{
    uint64_t line_size = UINT64_C(1) << shape.line_shift;
    while (size && !LOAD(stopped)) {
        uint64_t bytes = MIN(size, line_size - (address & (line_size - 1)));
        if (shape.is_usual)
            model_access(thread, site, address, bytes, op, weight);
        else
            access_line(thread, site, address, bytes, op, weight, shape);
        address += bytes;
        size -= bytes;
    }
}

void model_access(struct thread *thread, struct site *site, uint64_t address, uint64_t size,
                  unsigned op, uint32_t weight)
{
    address = without_tag(address);
    bool is_in_one_line = size - 1 < PERMIT_BYTES - address % PERMIT_BYTES;
    if (UNLIKELY(!shape.is_usual || !is_in_one_line || LOAD(stopped)))
        access_lines(thread, site, address, size, op, weight);
    else if (shape.has_cache)
        access_line(thread, site, address, size, op, weight, usual_shape(true));
    else
        access_line(thread, site, address, size, op, weight, usual_shape(false));
}
