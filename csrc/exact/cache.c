/* A thread's set-associative LRU cache, and a fully associative one of the same size beside it.
 * The second tells a conflict miss from a capacity miss. A line that is invalidated keeps its place
 * in both until it is pushed out. */
#include <sys/mman.h>

#include "model.h"

/* A place in the set-associative cache. */
struct way {
    struct thread_page *page; /* NULL while it is empty */
    uint64_t first;           /* the line's first sector */
    uint64_t used_at;
};

/* A place in the fully associative cache. These form a ring through node 0, whose `older` is the
 * most recently used node and whose `newer` is the least. */
struct node {
    const uint8_t *line; /* the address of the line's state, which identifies it */
    uint32_t newer, older;
};

struct cache {
    size_t bytes; /* of this structure with its arrays */
    uint64_t clock, set_count, ways_per_set;
    uint32_t line_count, nodes_in_use;
    const uint8_t *latest_line;
    struct way *ways; /* they follow the nodes */
    struct node nodes[];
};

static struct cache *new_cache(void)
{
    uint32_t lines = arena->cache_size / arena->line_size;
    size_t bytes = sizeof(struct cache) + (lines + 1) * (sizeof(struct node) + sizeof(struct way));
    struct cache *cache = private_memory(bytes);
    if (!cache)
        return NULL;
    *cache = (struct cache){.bytes = bytes,
                            .set_count = lines / arena->cache_ways,
                            .ways_per_set = arena->cache_ways,
                            .line_count = lines,
                            .ways = (struct way *)(cache->nodes + lines + 1)};
    return cache;
}

void cache_free(struct thread *thread)
{
    if (thread->cache)
        munmap(thread->cache, thread->cache->bytes);
}

/* Makes the line the most recently used, and returns whether it was present. `place` keeps the
 * number of the node that the line last had. */
INLINE bool use_in_full_cache(struct cache *cache, const uint8_t *line, uint32_t *place)
{
    struct node *nodes = cache->nodes;
    uint32_t number = *place;
    bool present = nodes[number].line == line;
    if (!present && cache->nodes_in_use < cache->line_count) {
        number = ++cache->nodes_in_use;
    } else {
        number = present ? number : nodes[0].newer;
        nodes[nodes[number].newer].older = nodes[number].older;
        nodes[nodes[number].older].newer = nodes[number].newer;
    }
    nodes[number] = (struct node){.line = line, .newer = 0, .older = nodes[0].older};
    nodes[nodes[0].older].newer = number;
    *place = number;
    nodes[0].older = number;
    cache->latest_line = line;
    return present;
}

static struct way *set_of(const struct cache *cache, uint64_t address)
{
    uint64_t line = address >> shape.line_shift, sets = cache->set_count;
    bool is_power_of_two = !(sets & (sets - 1)); /* which spares a division */
    uint64_t set = is_power_of_two ? line & (sets - 1) : line % sets;
    return cache->ways + set * cache->ways_per_set;
}

/* Returns the index of the line's way, for which it may evict another line. */
static uint32_t place_in_set(struct cache *cache, const struct access *access)
{
    struct way *before = cache->ways + access->own->history->ways[access->first];
    if (before->page == access->own && before->first == access->first)
        return before - cache->ways;
    struct way *set = set_of(cache, access->address), *oldest = set;
    for (struct way *way = set + 1; way < set + cache->ways_per_set; way++)
        oldest = way->used_at < oldest->used_at ? way : oldest;
    if (oldest->page)
        evict_line(oldest->page, oldest->first);
    *oldest = (struct way){.page = access->own, .first = access->first};
    return oldest - cache->ways;
}

bool cache_prepare(const struct access *access)
{
    if (!access->thread->cache)
        access->thread->cache = new_cache();
    return access->thread->cache && history_of(access->own);
}

bool cache_use(const struct access *access, bool held)
{
    struct cache *cache = access->thread->cache;
    struct history *history = access->own->history; /* it never changes once it is set */
    unsigned first = access->first;
    if (!held)
        history->ways[first] = place_in_set(cache, access);
    cache->ways[history->ways[first]].used_at = ++cache->clock;
    return use_in_full_cache(cache, access->own->states + first, &history->lru_nodes[first]);
}

void cache_hit(struct thread *thread, struct thread_page *own, unsigned index)
{
    struct cache *cache = thread->cache;
    unsigned first = first_sector_of_line(index);
    if (cache->latest_line == own->states + first || thread->busy)
        return;
    thread->busy = true;
    SIGNAL_FENCE();
    cache->ways[own->history->ways[first]].used_at = ++cache->clock;
    use_in_full_cache(cache, own->states + first, &own->history->lru_nodes[first]);
    SIGNAL_FENCE();
    thread->busy = false;
}
