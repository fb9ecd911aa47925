/* Who holds a line, and what kind of miss it is when one does not. */
#include "model.h"

#define EACH_PART(part) for (unsigned part = 0; part < shape.sectors_per_line; part++)
#define EACH_OTHER(other, own)                                                                     \
    for (struct block *other = (own)->page->blocks; other; other = other->next_on_page)            \
        if (other != (own))

static void set_state(struct block *block, unsigned first, unsigned state)
{
    state &= ~(FREE_READ | FREE_WRITE);
    if ((state & (HELD | PENDING)) == HELD)
        state |= (state & (EXCLUSIVE | WATCHED)) == EXCLUSIVE ? FREE_READ | FREE_WRITE : FREE_READ;
    EACH_PART(part) STORE(block->states[first + part], state);
}

static bool swap_state(struct block *block, unsigned first, uint8_t from, uint8_t to)
{
    return LOAD(block->states[first]) == from &&
           __atomic_compare_exchange_n(&block->states[first], &from, to, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

/* Threads that only read a page must not fight over its lock as their caches turn it over. A line
 * of several sectors has several states, which one swap cannot change. */
static bool swap_without_lock(struct block *block, unsigned first, uint8_t from, uint8_t to)
{
    return shape.sectors_per_line == 1 && swap_state(block, first, from, to);
}

static bool overlaps(const struct access *access, const uint64_t *masks)
{
    uint64_t common = 0;
    EACH_PART(part) common |= access->masks[part] & ACQUIRE(masks[access->first + part]);
    return common;
}

static bool changes_nothing(const struct access *access, unsigned state)
{
    if (!(state & HELD))
        return false;
    const struct history *history = ACQUIRE(access->block->history);
    /* A writer that takes the line meanwhile empties `stale`, after it has changed the state. */
    if (state & PENDING && (overlaps(access, history->stale) ||
                            LOAD(access->block->states[access->first]) != state))
        return false;
    if (!(access->op & WRITES))
        return true;
    uint64_t untold = 0;
    if (state & WATCHED)
        EACH_PART(part) untold |= access->masks[part] & ~LOAD(history->told[access->first + part]);
    return state & EXCLUSIVE && !untold;
}

/* Returns the line's new state. */
static unsigned fetch(const struct access *access, unsigned state, bool in_full_cache)
{
    struct block *block = access->block;
    unsigned first = access->first, fetched = HELD | EXCLUSIVE;
    if (state & LOST) {
        bool repeated = block->history->losses[first] == REPEATED_LOSSES;
        struct miss *miss = miss_record(access, block->history->takers[first], repeated);
        block->history->pending[first] = (struct pending){access->site, miss};
        access->site->misses[false]++;
        miss->misses[false]++;
        fetched |= PENDING;
    } else if (state & EVICTED) {
        ++*(in_full_cache ? &access->site->conflict : &access->site->capacity);
    } else {
        access->site->cold++;
    }
    EACH_PART(part) STORE(block->used[first + part], 0);
    EACH_OTHER(other, block)
    {
        unsigned theirs = LOAD(other->states[first]);
        if (theirs & EXCLUSIVE)
            set_state(other, first, theirs & ~(EXCLUSIVE | WATCHED));
        /* With others about, the first write has to look at them. */
        if (theirs & (HELD | LOST) || theirs == QUIET)
            fetched &= ~EXCLUSIVE;
    }
    return fetched;
}

/* Leaves another thread's line in a state that it cannot swap, and returns whether it held it. */
static bool invalidate(struct block *other, unsigned first)
{
    for (;;) {
        unsigned theirs = LOAD(other->states[first]);
        if (theirs == QUIET) {
            if (swap_state(other, first, QUIET, EVICTED))
                return false;
        } else if (!(theirs & HELD) || !history_of(other)) {
            return false;
        } else if (theirs != SHARED || !shape.has_cache || swap_state(other, first, SHARED, LOST)) {
            set_state(other, first, LOST);
            return true;
        }
    }
}

static unsigned take_from_others(const struct access *access, unsigned state)
{
    struct block *block = access->block, *loser = NULL;
    unsigned first = access->first;
    uint64_t common = 0;
    bool watched = false, repeated = false;
    EACH_OTHER(other, block)
    {
        if (invalidate(other, first)) {
            other->history->takers[first] = block->thread;
            if (other->history->losses[first] < REPEATED_LOSSES)
                other->history->losses[first]++;
            repeated |= other->history->losses[first] == REPEATED_LOSSES;
            EACH_PART(part)
            {
                common |= access->masks[part] & LOAD(other->used[first + part]);
                RELEASE(other->history->stale[first + part], 0);
            }
            loser = other;
        }
        if (LOAD(other->states[first]) & LOST) {
            uint64_t *stale = other->history->stale + first;
            EACH_PART(part) RELEASE(stale[part], stale[part] | access->masks[part]);
            watched = true;
        }
    }
    if (loser) {
        access->site->invalidations[common != 0]++;
        miss_record(access, loser->thread, repeated)->invalidations[common != 0]++;
    }
    watched = watched && history_of(block);
    if (watched) {
        uint64_t *told = block->history->told + first;
        EACH_PART(part) STORE(told[part], (state & WATCHED ? told[part] : 0) | access->masks[part]);
    }
    return (state & ~WATCHED) | EXCLUSIVE | (watched ? WATCHED : 0);
}

void cohere(const struct access *access, bool in_full_cache)
{
    struct block *block = access->block;
    unsigned state = LOAD(block->states[access->first]);
    if (changes_nothing(access, state))
        return;
    if (access->op == READS && state == QUIET) {
        STORE(block->used[access->first], 0); /* before a writer can find the line held */
        if (swap_without_lock(block, access->first, QUIET, SHARED)) {
            ++*(in_full_cache ? &access->site->conflict : &access->site->capacity);
            return;
        }
    }
    lock(&block->page->lock);
    state = LOAD(block->states[access->first]);
    if (!(state & HELD))
        state = fetch(access, state, in_full_cache);
    if (state & PENDING && overlaps(access, block->history->stale)) {
        struct pending *pending = &block->history->pending[access->first];
        pending->site->misses[false]--, pending->site->misses[true]++;
        pending->miss->misses[false]--, pending->miss->misses[true]++;
        state &= ~PENDING;
    }
    if (access->op & WRITES)
        state = take_from_others(access, state);
    set_state(block, access->first, state);
    unlock(&block->page->lock);
}

void evict(struct block *block, unsigned first)
{
    if (swap_without_lock(block, first, SHARED, QUIET))
        return;
    lock(&block->page->lock);
    if (LOAD(block->states[first]) & HELD)
        set_state(block, first, EVICTED);
    unlock(&block->page->lock);
}

/* A line that also holds other data stays with its holders, and stays lost for that data's sake. */
static void forget_in_line(struct block *block, unsigned first, uint64_t start, uint64_t end)
{
    uint64_t size = UINT64_C(1) << shape.sector_shift, stale = 0;
    struct history *history = ACQUIRE(block->history);
    bool whole = true;
    EACH_PART(part)
    {
        unsigned index = first + part;
        uint64_t low = block->address + index * size, high = low + size;
        uint64_t from = start > low ? start : low, to = end < high ? end : high;
        uint64_t kept =
            from < to ? ~(~UINT64_C(0) >> (64 - (to - from)) << (from - low)) : ~UINT64_C(0);
        whole &= from == low && to == high;
        if (!kept)
            STORE(block->used[index], 0);
        else if (LOAD(block->used[index]) & ~kept) /* its thread may be marking the rest */
            __atomic_fetch_and(&block->used[index], kept, __ATOMIC_RELAXED);
        if (history) {
            STORE(history->stale[index], history->stale[index] & kept);
            STORE(history->told[index], history->told[index] & kept);
            stale |= history->stale[index];
        }
    }
    /* Whatever its thread swaps the state to meanwhile is to be forgotten as well. */
    if (whole || (LOAD(block->states[first]) & LOST && !stale))
        set_state(block, first, 0);
}

void model_forget(uint64_t address, uint64_t size)
{
    uint64_t page_size = UINT64_C(64) << shape.sector_shift, line_size = arena->line_size;
    uint64_t end = address + size;
    for (uint64_t at = address, next; at < end; at = next) {
        next = (at | (page_size - 1)) + 1;
        struct page *page = page_at(at, false);
        if (!page || !LOAD(page->blocks))
            continue;
        lock(&page->lock);
        for (struct block *block = page->blocks; block; block = block->next_on_page)
            for (uint64_t line = at & -line_size; line < end && line < next; line += line_size)
                if (LOAD(block->states[line >> shape.sector_shift & 63]))
                    forget_in_line(block, line >> shape.sector_shift & 63, address, end);
        unlock(&page->lock);
    }
}
