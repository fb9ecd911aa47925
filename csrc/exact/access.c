/* The slow path: from an access to the lines that it uses, with the counts for its instruction and
 * its slot. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>
#include <sys/param.h>

#include "activity.h"
#include "model.h"

/* Moves a page's counts into records of activity. */
static void deactivate(struct thread *thread, struct thread_page *own)
{
    thread->tlb_tags[tlb_entry(own->address)] = 0; /* its next use makes it active again */
    SIGNAL_FENCE();
    struct activity rows[SECTORS];
    size_t count = summarize_activity(own, arena->line_size, rows);
    own->active = 0;
    for (size_t row = 0; row < count; row++) {
        struct activity *record = new_record(thread, KIND_ACTIVITY, sizeof *record);
        if (record)
            *record = rows[row];
    }
    for (unsigned index = 0; index < SECTORS; index++)
        own->reads[index] = own->writes[index] = 0;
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

/* Finds or makes the site, and moves it to the front of its bucket, where the fast path looks. Each
 * bucket ends in a site whose `ip` is 0. */
static struct site *find_site(struct thread *thread, uint64_t ip)
{
    struct site **bucket = site_bucket(thread, ip);
    if ((*bucket)->ip == ip)
        return *bucket;
    struct site **link = bucket;
    while ((*link)->ip && (*link)->ip != ip)
        link = &(*link)->next;
    struct site *site = *link;
    if (site->ip) {
        *link = site->next;
    } else {
        site = new_record(thread, KIND_SITE, sizeof *site);
        if (!site)
            return NULL;
        *site = (struct site){.ip = ip, .thread = thread->number};
        note_mapping(thread, ip);
    }
    site->next = *bucket;
    *bucket = site;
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

static struct thread_page *find_or_add_thread_page(struct thread *thread, uint64_t start)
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

static void activate(struct thread *thread, struct thread_page *own)
{
    own->slot = slot_number(thread);
    own->cpu = thread->cpu;
    own->era = LOAD(era);
    own->active = 1;
    own->next_active = thread->active_pages;
    SIGNAL_FENCE();
    thread->active_pages = own;
}

/* Returns the thread's page for the address, active and in the TLB. */
static struct thread_page *active_thread_page(struct thread *thread, uint64_t address)
{
    uint64_t start = address >> model_page_shift() << model_page_shift();
    uint64_t tag = start ^ thread->slot ^ shape.tag_mark;
    size_t entry = tlb_entry(address);
    struct thread_page *own = thread->tlb_pages[entry];
    if (LIKELY(thread->tlb_tags[entry] == tag))
        return own;
    if (!own || own->address != start)
        own = find_or_add_thread_page(thread, start);
    if (!own)
        return NULL;
    if (!own->active) {
        activate(thread, own);
        note_heap_block(thread, address);
    }
    /* A signal handler takes the fast path even now, so the tag must never be another page's. */
    thread->tlb_tags[entry] = 0;
    SIGNAL_FENCE();
    thread->tlb_pages[entry] = own;
    SIGNAL_FENCE();
    thread->tlb_tags[entry] = tag;
    return own;
}

/* `index` is the sector in which the access starts. */
static void set_masks(struct access *access, unsigned index)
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

static void access_line(struct thread *thread, struct site *site, uint64_t address, unsigned size,
                        unsigned op)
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
    counts[index]++;
    own->ips_low[index] = site->ip;
}

static void model_access(struct thread *thread, uint64_t ip, uint64_t address, uint64_t size,
                         unsigned op)
{
    uint64_t slot = LOAD(arena->slot), line_size = arena->line_size;
    if (thread->slot != slot) {
        end_slot(thread);
        thread->slot = slot;
        thread->cpu = sched_getcpu();
        review_once_in_slot(thread);
    }
    struct site *site = find_site(thread, ip);
    if (!site)
        return;
    /* A copy counts as one access for each line's worth. */
    site->accesses += LIKELY(size <= line_size) ? 1 : (size + line_size - 1) / line_size;
    address = without_tag(address);
    while (size && !LOAD(stopped)) {
        uint64_t rest_of_line = line_size - (address & (line_size - 1));
        uint64_t bytes = MIN(size, rest_of_line);
        access_line(thread, site, address, bytes, op);
        address += bytes;
        size -= bytes;
    }
}

void access_slowly(uint64_t ip, uint64_t address, uint64_t size, unsigned op)
{
    struct thread *thread = LIKELY(this_thread->number) ? this_thread : counted_thread();
    if (thread && !thread->busy && !LOAD(stopped)) {
        thread->busy = true;
        SIGNAL_FENCE();
        model_access(thread, ip, address, size, op);
        SIGNAL_FENCE();
        thread->busy = false;
    }
}
