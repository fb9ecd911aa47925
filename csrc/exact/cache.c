/* The parts of cache.h that are not needed for every access. */
#include "cache.h"

#include <sys/mman.h>

/* Returns the ring's most recent place. */
static uint32_t make_ring(struct cache *cache, uint32_t start, uint32_t count)
{
    for (uint32_t index = 0; index < count; index++)
        cache->places[start + index] = (struct place){.newer = start + (index + 1) % count,
                                                      .older = start + (index + count - 1) % count};
    return start + count - 1;
}

static struct cache *new_cache(void)
{
    uint32_t lines = arena->cache_size / arena->line_size, ways = arena->cache_ways;
    uint32_t sets = lines / ways;
    /* Place 0 is in no ring, so that a hint of 0 never finds a line. */
    size_t place_count = 1 + 2 * (size_t)lines;
    size_t bytes =
        sizeof(struct cache) + place_count * sizeof(struct place) + (sets + 1) * sizeof(uint32_t);
    struct cache *cache = private_memory(bytes);
    if (!cache)
        return NULL;
    *cache = (struct cache){bytes, (uint32_t *)(cache->places + place_count)};
    for (uint32_t set = 0; set < sets; set++)
        cache->latest_places[set] = make_ring(cache, 1 + set * ways, ways);
    cache->latest_places[sets] = make_ring(cache, 1 + lines, lines);
    return cache;
}

bool cache_prepare(struct thread *thread, struct thread_page *own)
{
    if (!thread->cache)
        thread->cache = new_cache();
    return thread->cache && history_of(own);
}

void cache_free(struct thread *thread)
{
    if (thread->cache)
        munmap(thread->cache, thread->cache->bytes);
}

bool is_in_cache(const struct thread_page *thread_page, unsigned first)
{
    uint32_t place = LOAD(thread_page->history->cache_hints[first].in_set);
    uint64_t tag = LOAD(thread_page->owner->cache->places[place].tag);
    return tag == tag_of(sector_address(thread_page, first));
}
