/* Which threads hold a line, and what kind of miss it is when one does not.
 *
 * Throughout, `first` is the index of a line's first sector in its page, and `part` counts the
 * line's sectors from there. */
#include <sys/param.h>

#include "cache.h"

#define EACH_PART(part) for (unsigned part = 0; part < shape.sectors_per_line; part++)
/* Goes through what the other threads know of the page. The caller has the page's lock. */
#define EACH_OTHER(other, own)                                                                     \
    for (struct thread_page *other = (own)->page->thread_pages; other;                             \
         other = other->next_on_page)                                                              \
        if (other != (own))

static void revoke_permits(const struct thread_page *thread_page, unsigned first)
{
    uint64_t line = sector_address(thread_page, first);
    revoke_line(thread_page->owner->permits, line, shape.sectors_per_line);
}

/* Stores the state, with the FAST bits that follow from the others, and takes back any permits. */
static void set_state(struct thread_page *thread_page, unsigned first, unsigned state)
{
    state &= ~(FAST_READ | FAST_WRITE);
    if ((state & (HELD | PENDING)) == HELD) {
        bool writes_unseen = (state & (EXCLUSIVE | WATCHED)) == EXCLUSIVE;
        state |= writes_unseen ? FAST_READ | FAST_WRITE : FAST_READ;
    }
    bool may_have_permits = LOAD(thread_page->states[first]) & HELD;
    EACH_PART (part) {
        if (may_have_permits) /* see grant_contended */
            __atomic_store_n(&thread_page->states[first + part], state, __ATOMIC_SEQ_CST);
        else
            STORE(thread_page->states[first + part], state);
    }
    revoke_permits(thread_page, first);
}

static bool uses_stale_bytes(const struct access *access, const struct history *history)
{
    uint64_t common = 0;
    EACH_PART (part)
        common |= access->masks[part] & LOAD_ACQUIRE(history->stale[access->first + part]);
    return common;
}

static bool changes_nothing(const struct access *access, unsigned state)
{
    if (!(state & HELD))
        return false;
    const struct history *history = LOAD_ACQUIRE(access->own->history);
    if (state & PENDING) {
        /* A writer that takes the line meanwhile empties `stale` after it changes the state. */
        if (uses_stale_bytes(access, history) || LOAD(access->own->states[access->first]) != state)
            return false;
    }
    if (!(access->op & WRITES))
        return true;
    uint64_t unpublished = 0;
    if (state & WATCHED) {
        const uint64_t *published = history->published_writes + access->first;
        EACH_PART (part)
            unpublished |= access->masks[part] & ~LOAD(published[part]);
    }
    return state & EXCLUSIVE && !unpublished;
}

/* A sharing miss counts as false until the thread uses a byte that others wrote. */
static void count_pending_miss(const struct access *access)
{
    struct history *history = access->own->history;
    unsigned first = access->first;
    bool repeated = history->losses[first] == REPEATED_LOSSES;
    struct miss *miss = miss_record(access, history->lost_to[first], repeated);
    history->pending_misses[first] = (struct pending){access->site, miss};
    access->site->misses[FALSE_SHARING]++;
    miss->misses[FALSE_SHARING]++;
}

/* Another thread may recount an invalidation, so these counts change only by atomic steps. */
static void add_invalidations(const struct pending *records, unsigned sharing, int64_t count)
{
    __atomic_fetch_add(&records->site->invalidations[sharing], count, __ATOMIC_RELAXED);
    __atomic_fetch_add(&records->miss->invalidations[sharing], count, __ATOMIC_RELAXED);
}

/* A thread that needs the written bytes now most likely used them before, too. */
static void recount_as_true(const struct history *history, unsigned first)
{
    const struct pending *miss = &history->pending_misses[first];
    miss->site->misses[FALSE_SHARING]--;
    miss->site->misses[TRUE_SHARING]++;
    miss->miss->misses[FALSE_SHARING]--;
    miss->miss->misses[TRUE_SHARING]++;
    const struct pending *invalidation = &history->pending_invalidations[first];
    if (invalidation->site) {
        add_invalidations(invalidation, FALSE_SHARING, -1);
        add_invalidations(invalidation, TRUE_SHARING, 1);
    }
}

/* Counts the miss on a line that the thread does not hold, and returns the line's new state. */
static unsigned fetch(const struct access *access, unsigned state, enum cache_outcome outcome)
{
    struct thread_page *own = access->own;
    unsigned first = access->first, fetched = HELD | EXCLUSIVE;
    if (state & LOST) {
        count_pending_miss(access);
        fetched |= PENDING;
    } else if (state & (HELD | EVICTED)) {
        count_miss_after_eviction(access->site, outcome);
    } else {
        access->site->cold++;
    }
    EACH_PART (part)
        begin_use(&own->uses[first + part]);
    EACH_OTHER (other, own) {
        unsigned theirs = LOAD(other->states[first]);
        if (theirs & EXCLUSIVE)
            set_state(other, first, theirs & ~(EXCLUSIVE | WATCHED));
        /* With others about, the first write has to look at them. */
        if (theirs & (HELD | LOST))
            fetched &= ~EXCLUSIVE;
    }
    return fetched;
}

/* Takes the line from another thread, and returns whether that thread held it. */
static bool invalidate(struct thread_page *other, unsigned first)
{
    if (!(LOAD(other->states[first]) & HELD) || !history_of(other))
        return false;
    bool was_held = !shape.has_cache || is_in_cache(other, first);
    set_state(other, first, was_held ? LOST : EVICTED);
    return was_held;
}

/* Notes that another thread has just lost the line to this write. Returns those of the write's
 * bytes that it had used, with the masks of the sectors combined. */
static uint64_t note_loss(const struct access *access, struct thread_page *loser)
{
    struct history *history = loser->history;
    unsigned first = access->first;
    history->lost_to[first] = access->own->thread;
    history->pending_invalidations[first].site = NULL;
    if (history->losses[first] < REPEATED_LOSSES)
        history->losses[first]++;
    uint64_t common = 0;
    EACH_PART (part) {
        common |= access->masks[part] & LOAD(loser->uses[first + part].bytes);
        STORE_RELEASE(history->stale[first + part], 0);
    }
    return common;
}

static void mark_stale(const struct access *access, struct thread_page *other)
{
    uint64_t *stale = other->history->stale + access->first;
    EACH_PART (part)
        STORE_RELEASE(stale[part], stale[part] | access->masks[part]);
}

/* Remembers that the others know of this write, so that writing the same bytes needs no lock. */
static void note_published(const struct access *access, bool was_watched)
{
    uint64_t *published = access->own->history->published_writes + access->first;
    EACH_PART (part) {
        uint64_t before = was_watched ? published[part] : 0;
        STORE(published[part], before | access->masks[part]);
    }
}

static bool had_permit(const struct thread_page *thread_page, unsigned first)
{
    bool found = false;
    EACH_PART (part)
        found |= LOAD(thread_page->uses[first + part].had_permit);
    return found;
}

/* `loser` is one of the threads that lost the line, and one that had a permit if any did. */
static void count_invalidation(const struct access *access, struct thread_page *loser, bool is_true,
                               bool repeated)
{
    struct page *page = loser->page;
    uint64_t line_bit = UINT64_C(1) << access->first;
    STORE(page->fought_over, page->fought_over | (page->contended & line_bit));
    STORE(page->contended, page->contended | line_bit);
    struct pending records = {access->site, miss_record(access, loser->thread, repeated)};
    add_invalidations(&records, is_true ? TRUE_SHARING : FALSE_SHARING, 1);
    if (!is_true && had_permit(loser, access->first))
        loser->history->pending_invalidations[access->first] = records;
}

/* Invalidates the others' copies for a write, and returns the line's new state. */
static unsigned take_from_others(const struct access *access, unsigned state)
{
    struct thread_page *own = access->own, *loser = NULL;
    unsigned first = access->first;
    uint64_t common = 0;
    bool watched = false, repeated = false;
    EACH_OTHER (other, own) {
        if (invalidate(other, first)) {
            common |= note_loss(access, other);
            repeated |= other->history->losses[first] == REPEATED_LOSSES;
            if (!loser || !had_permit(loser, first))
                loser = other;
        }
        if (LOAD(other->states[first]) & LOST) {
            mark_stale(access, other);
            watched = true;
        }
    }
    if (loser)
        count_invalidation(access, loser, common, repeated);
    if (!watched || !history_of(own))
        return (state & ~WATCHED) | EXCLUSIVE;
    note_published(access, state & WATCHED);
    return state | EXCLUSIVE | WATCHED;
}

void acquire_line(const struct access *access, enum cache_outcome outcome)
{
    struct thread_page *own = access->own;
    unsigned state = LOAD(own->states[access->first]);
    if (outcome == IN_CACHE && changes_nothing(access, state))
        return;
    model_lock(&own->page->lock);
    state = LOAD(own->states[access->first]);
    if (!(state & HELD) || outcome != IN_CACHE)
        state = fetch(access, state, outcome);
    if (state & PENDING && uses_stale_bytes(access, own->history)) {
        recount_as_true(own->history, access->first);
        state &= ~PENDING;
    }
    if (access->op & WRITES)
        state = take_from_others(access, state);
    set_state(own, access->first, state);
    EACH_PART (part)
        own->uses[access->first + part].settling_hits = 0;
    model_unlock(&own->page->lock);
}

/* Forgets the line's bytes from `start` up to `end`. A line that also holds other data stays with
 * the threads that hold it, and stays lost for that data's sake. */
static void forget_in_line(struct thread_page *thread_page, unsigned first, uint64_t start,
                           uint64_t end)
{
    uint64_t sector_size = UINT64_C(1) << shape.sector_shift;
    struct history *history = LOAD_ACQUIRE(thread_page->history);
    uint64_t still_stale = 0;
    bool whole_line = true;
    EACH_PART (part) {
        unsigned index = first + part;
        uint64_t sector_start = thread_page->address + index * sector_size;
        uint64_t sector_end = sector_start + sector_size;
        uint64_t from = MAX(start, sector_start), to = MIN(end, sector_end);
        uint64_t kept = from < to ? ~byte_mask(from - sector_start, to - from) : ~UINT64_C(0);
        whole_line &= from == sector_start && to == sector_end;
        if (!kept)
            STORE(thread_page->uses[index].bytes, 0);
        else if (LOAD(thread_page->uses[index].bytes) &
                 ~kept) /* its thread may be marking the rest */
            __atomic_fetch_and(&thread_page->uses[index].bytes, kept, __ATOMIC_RELAXED);
        if (history) {
            STORE(history->stale[index], history->stale[index] & kept);
            STORE(history->published_writes[index], history->published_writes[index] & kept);
            still_stale |= history->stale[index];
        }
    }
    if (whole_line || (LOAD(thread_page->states[first]) & LOST && !still_stale))
        set_state(thread_page, first, 0);
    else /* they may rest on the masks */
        revoke_permits(thread_page, first);
}

/* The bytes from `start` up to `end` all lie in this page. */
static void forget_in_page(struct page *page, uint64_t start, uint64_t end)
{
    uint64_t line_size = arena->line_size;
    model_lock(&page->lock);
    for (struct thread_page *each = page->thread_pages; each; each = each->next_on_page)
        for (uint64_t line = start & -line_size; line < end; line += line_size)
            if (LOAD(each->states[sector_in_page(line)]))
                forget_in_line(each, sector_in_page(line), start, end);
    model_unlock(&page->lock);
}

void model_forget(uint64_t address, uint64_t size)
{
    uint64_t page_size = UINT64_C(1) << model_page_shift();
    uint64_t end = address + size;
    if (size >> ADDRESS_BITS) /* such a munmap is about to fail */
        return;
    while (address < end) {
        struct page *page = page_at(address, false);
        uint64_t step = page ? page_size : page_size << LEAF_SHIFT;
        uint64_t page_end = (address | (step - 1)) + 1;
        if (!page_end)
            break;
        if (page && LOAD(page->thread_pages))
            forget_in_page(page, address, MIN(end, page_end));
        address = page_end;
    }
}
