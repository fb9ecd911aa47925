/* A thread's set-associative LRU cache, and a fully associative one of the same size beside it.
 * The second tells a conflict miss from a capacity miss. A line that is invalidated keeps its place
 * in both until it is pushed out.
 *
 * An eviction only overwrites the line's place, and takes no lock. So a thread holds a line if the
 * line's state says so and the cache still has it.
 *
 * Only the most recent line of each set may have permits, since a hit there changes no order in its
 * set. The fully associative cache does not see those hits, so its order is an estimate. */
#pragma once
#include "model.h"

/* The places of a set form a ring, in which the least recent follows the most recent. A miss then
 * changes no link. */
struct place {
    uint64_t tag; /* 0 while it is empty */
    uint32_t newer, older;
};

struct cache {
    size_t bytes;            /* of this structure with its arrays */
    uint32_t *latest_places; /* of each set. The fully associative cache is one more set. */
    struct place places[];
};

#pragma GCC visibility push(hidden)
/* Gives the thread its cache, and the page its history. Returns false if memory has run out. */
bool cache_prepare(struct thread *thread, struct thread_page *own);
void cache_free(struct thread *thread);
/* Any thread may ask this, under the page's lock. */
bool is_in_cache(const struct thread_page *thread_page, unsigned first);
#pragma GCC visibility pop

INLINE uint64_t tag_of(uint64_t line) { return line + 1; }

/* Makes a line the most recent of a set. `hint` keeps the place that it last had. Returns the tag
 * that was in its place, which is its own if it was present. */
INLINE uint64_t use_in_set(struct cache *cache, uint64_t set, uint64_t tag, uint32_t *hint)
{
    struct place *places = cache->places;
    uint32_t latest = cache->latest_places[set], oldest = places[latest].newer, used = *hint;
    if (places[used].tag != tag) {
        uint64_t evicted = places[oldest].tag;
        STORE(places[oldest].tag, tag);
        STORE(*hint, oldest);
        cache->latest_places[set] = oldest;
        return evicted;
    }
    if (used != latest && used != oldest) {
        places[places[used].newer].older = places[used].older;
        places[places[used].older].newer = places[used].newer;
        places[used].newer = oldest;
        places[used].older = latest;
        places[latest].newer = places[oldest].older = used;
    }
    cache->latest_places[set] = used;
    return tag;
}

INLINE enum cache_outcome cache_use(struct thread *thread, struct cache_hints *hints, uint64_t line,
                                    struct shape shape)
{
    struct cache *cache = thread->cache;
    uint64_t tag = tag_of(line), number = line >> shape.line_shift;
    uint64_t set = shape.is_usual ? number & (shape.set_count - 1) : number % shape.set_count;
    uint64_t latest = cache->places[cache->latest_places[set]].tag;
    if (latest != tag && shape.is_usual) {
        STORE(thread->permits->reads[set], 0);
        STORE(thread->permits->writes[set], 0);
    } else if (latest != tag) {
        revoke_line(thread->permits, latest - 1, shape.sectors_per_line);
    }
    bool is_hit = use_in_set(cache, set, tag, &hints->in_set) == tag;
    uint64_t replaced = use_in_set(cache, shape.set_count, tag, &hints->in_full_cache);
    if (replaced != tag) /* if that line is still in use, its next hit must bring it back */
        revoke_line(thread->permits, replaced - 1, shape.sectors_per_line);
    if (is_hit)
        return IN_CACHE;
    return replaced == tag ? CONFLICT_MISS : CAPACITY_MISS;
}
