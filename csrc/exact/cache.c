/* A thread's set-associative LRU cache, and a fully associative one of the same size beside it.
 * A line that is invalidated keeps its place in both until it is pushed out. */
#include <sys/mman.h>

#include "model.h"

struct cache {
    size_t bytes;
    uint64_t clock, sets, ways;
    uint32_t lines, last_node;
    const uint8_t *latest;
    struct way {
        struct block *block;
        uint64_t first, used_at;
    } *set_ways;
    /* A ring through node 0, the most recently used first. */
    struct node {
        const uint8_t *line;
        uint32_t newer, older;
    } nodes[];
};

static struct cache *new_cache(void)
{
    uint32_t lines = arena->cache_size / arena->line_size;
    size_t bytes = sizeof(struct cache) + (lines + 1) * (sizeof(struct node) + sizeof(struct way));
    struct cache *cache = private_memory(bytes);
    if (!cache)
        return NULL;
    *cache = (struct cache){.bytes = bytes,
                            .sets = lines / arena->cache_ways,
                            .ways = arena->cache_ways,
                            .lines = lines,
                            .set_ways = (struct way *)(cache->nodes + lines + 1)};
    return cache;
}

void cache_free(struct thread *thread)
{
    if (thread->cache)
        munmap(thread->cache, thread->cache->bytes);
}

INLINE bool use_in_full_cache(struct cache *cache, const uint8_t *line, uint32_t *place)
{
    struct node *nodes = cache->nodes;
    uint32_t number = *place;
    bool present = nodes[number].line == line;
    if (!present && cache->last_node < cache->lines) {
        number = ++cache->last_node;
    } else {
        number = present ? number : nodes[0].newer;
        nodes[nodes[number].newer].older = nodes[number].older;
        nodes[nodes[number].older].newer = nodes[number].newer;
    }
    nodes[number] = (struct node){line, 0, nodes[0].older};
    nodes[nodes[0].older].newer = number;
    nodes[0].older = *place = number;
    cache->latest = line;
    return present;
}

static uint32_t place_in_set(struct cache *cache, const struct access *access)
{
    uint64_t line = access->address >> shape.line_shift, sets = cache->sets;
    uint64_t start = (sets & (sets - 1) ? line % sets : line & (sets - 1)) * cache->ways;
    struct way *set = cache->set_ways + start, *oldest = set;
    struct way *before = cache->set_ways + access->block->history->ways[access->first];
    if (before->block == access->block && before->first == access->first)
        return before - cache->set_ways;
    for (struct way *way = set + 1; way < set + cache->ways; way++)
        oldest = way->used_at < oldest->used_at ? way : oldest;
    if (oldest->block)
        evict(oldest->block, oldest->first);
    *oldest = (struct way){access->block, access->first, 0};
    return oldest - cache->set_ways;
}

bool cache_prepare(const struct access *access)
{
    if (!access->thread->cache)
        access->thread->cache = new_cache();
    return access->thread->cache && history_of(access->block);
}

bool cache_use(const struct access *access, bool held)
{
    struct cache *cache = access->thread->cache;
    struct history *history = access->block->history; /* it never changes once it is set */
    unsigned first = access->first;
    if (!held)
        history->ways[first] = place_in_set(cache, access);
    cache->set_ways[history->ways[first]].used_at = ++cache->clock;
    return use_in_full_cache(cache, access->block->states + first, &history->lru_nodes[first]);
}

void cache_hit(struct thread *thread, struct block *block, unsigned index)
{
    struct cache *cache = thread->cache;
    unsigned first = index & -shape.sectors_per_line;
    if (cache->latest == block->states + first || thread->busy)
        return;
    thread->busy = true;
    IN_ORDER();
    cache->set_ways[block->history->ways[first]].used_at = ++cache->clock;
    use_in_full_cache(cache, block->states + first, &block->history->lru_nodes[first]);
    IN_ORDER();
    thread->busy = false;
}
