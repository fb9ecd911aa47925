/* From an access to the lines that it touches, with the counts for its instruction and its slot. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>

#include "activity.h"
#include "model.h"

void end_slot(struct thread *thread)
{
    for (struct block *block = thread->active; block; block = block->next_active) {
        thread->tlb_tags[tlb_entry(block->address)] = 0; /* its next use makes it active again */
        IN_ORDER();
        struct activity rows[SECTORS];
        size_t count = activity_of(block, arena->line_size, rows);
        block->active = 0;
        for (size_t row = 0; row < count; row++) {
            struct activity *record = new_record(thread, ACTIVITY, sizeof *record);
            if (record)
                *record = rows[row];
        }
        for (unsigned index = 0; index < SECTORS; index++)
            block->reads[index] = block->writes[index] = 0;
    }
    if (thread->miss_count)
        memset(thread->misses, 0, sizeof thread->misses);
    thread->active = NULL;
    thread->miss_count = 0;
    thread->last_seen.size = 0;
}

static struct site *find_site(struct thread *thread, uint64_t ip)
{
    struct site **bucket = site_bucket(thread, ip), **link = bucket;
    if ((*bucket)->ip == ip)
        return *bucket;
    while ((*link)->ip && (*link)->ip != ip)
        link = &(*link)->next;
    struct site *site = *link;
    if (site->ip) {
        *link = site->next;
    } else {
        site = new_record(thread, SITES, sizeof *site);
        if (!site)
            return NULL;
        *site = (struct site){.ip = ip, .thread = thread->number};
        note_mapping(thread, ip);
    }
    site->next = *bucket;
    return *bucket = site;
}

/* Under the page's lock. */
static struct block *add_block(struct thread *thread, struct page *page, uint64_t start)
{
    struct block *block = thread->spare_blocks ?: new_record(thread, BLOCKS, sizeof *block);
    if (!block)
        return NULL;
    thread->spare_blocks = block->next_of_thread;
    if (block->history)
        memset(block->history->losses, 0, sizeof block->history->losses);
    *block = (struct block){.address = start,
                            .thread = thread->number,
                            .history = block->history,
                            .page = page,
                            .next_on_page = page->blocks,
                            .next_of_thread = thread->blocks};
    IN_ORDER();
    STORE(page->blocks, block);
    IN_ORDER();
    return thread->blocks = block;
}

static struct block *own_block(struct thread *thread, uint64_t start)
{
    struct page *page = page_at(start, true);
    if (!page)
        return NULL;
    lock(&page->lock);
    struct block *block = page->blocks;
    while (block && block->thread != thread->number)
        block = block->next_on_page;
    bool is_new = !block;
    if (is_new)
        block = add_block(thread, page, start);
    unlock(&page->lock);
    if (is_new)
        note_mapping(thread, start);
    return block;
}

static struct block *find_block(struct thread *thread, uint64_t address)
{
    unsigned page_shift = shape.sector_shift + 6;
    uint64_t start = address >> page_shift << page_shift,
             tag = start ^ thread->slot ^ shape.tag_mark;
    size_t entry = tlb_entry(address);
    struct block *block = thread->tlb_blocks[entry];
    if (LIKELY(thread->tlb_tags[entry] == tag))
        return block;
    if (!block || block->address != start)
        block = own_block(thread, start);
    if (!block)
        return NULL;
    if (!block->active) {
        block->slot = thread->slot >> SLOT_SHIFT;
        block->cpu = thread->cpu;
        block->era = LOAD(era);
        block->active = 1;
        block->next_active = thread->active;
        IN_ORDER();
        thread->active = block;
        note_heap_block(thread, address);
    }
    /* A signal handler takes the quick path even now. */
    thread->tlb_tags[entry] = 0;
    IN_ORDER();
    thread->tlb_blocks[entry] = block;
    IN_ORDER();
    thread->tlb_tags[entry] = tag;
    return block;
}

static void touch_line(struct thread *thread, struct site *site, uint64_t address, unsigned size,
                       unsigned op)
{
    unsigned shift = shape.sector_shift, index = address >> shift & 63;
    struct block *block = find_block(thread, address);
    if (!block)
        return;
    struct access access = {thread, site, block, address, size, op, index & -shape.sectors_per_line,
                            {0}};
    unsigned offset = address & ((1 << shift) - 1);
    for (unsigned part = index - access.first; size; part++, offset = 0) {
        unsigned bytes = size < (1u << shift) - offset ? size : (1u << shift) - offset;
        access.masks[part] = ~UINT64_C(0) >> (64 - bytes) << offset;
        size -= bytes;
    }
    if (shape.has_cache && !cache_prepare(&access))
        return;
    unsigned state = LOAD(block->states[index]);
    bool in_full_cache = shape.has_cache && cache_use(&access, state & HELD);
    if (!(state & (op & WRITES ? FREE_WRITE : FREE_READ)))
        cohere(&access, in_full_cache);
    for (unsigned part = 0; part < shape.sectors_per_line; part++)
        mark_used(block, access.first + part, access.masks[part]);
    block->writes[index] += op >> 1;
    block->reads[index] += op == READS;
    block->ips_low[index] = site->ip;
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
    address = address << 16 >> 16; /* less any tag */
    while (size && !LOAD(stopped)) {
        uint64_t room = line_size - (address & (line_size - 1)), part = size < room ? size : room;
        touch_line(thread, site, address, part, op);
        address += part;
        size -= part;
    }
}

void access_slowly(uint64_t ip, uint64_t address, uint64_t size, unsigned op)
{
    struct thread *thread = LIKELY(self->number) ? self : current_thread();
    if (thread && !thread->busy && !LOAD(stopped)) {
        thread->busy = true;
        IN_ORDER();
        model_access(thread, ip, address, size, op);
        IN_ORDER();
        thread->busy = false;
    }
}
