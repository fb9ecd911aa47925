/* A thread's set-associative LRU cache, and a fully associative one of the same size beside it.
 * The second tells a conflict miss from a capacity miss. A line that is invalidated keeps its place
 * in both until it is pushed out.
 *
 * Only the most recent line of each set may have permits, since a hit there changes no order in its
 * set. The fully associative cache does not see those hits, so its order is an estimate. */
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
    uint64_t line_end; /* which identifies the line, and is 0 for none */
    uint32_t newer, older;
};

struct cache {
    size_t bytes; /* of this structure with its arrays */
    uint64_t clock, set_count, ways_per_set;
    uint32_t line_count, nodes_in_use;
    struct way *ways;       /* they follow the nodes */
    uint64_t *latest_lines; /* of each set; they follow the ways */
    struct node nodes[];
};

static struct cache *new_cache(void)
{
    uint32_t lines = arena->cache_size / arena->line_size;
    size_t bytes_for_line = sizeof(struct node) + sizeof(struct way) + sizeof(uint64_t);
    size_t bytes = sizeof(struct cache) + (lines + 1) * bytes_for_line;
    struct cache *cache = private_memory(bytes);
    if (!cache)
        return NULL;
    *cache = (struct cache){.bytes = bytes,
                            .set_count = lines / arena->cache_ways,
                            .ways_per_set = arena->cache_ways,
                            .line_count = lines,
                            .ways = (struct way *)(cache->nodes + lines + 1)};
    cache->latest_lines = (uint64_t *)(cache->ways + lines);
    return cache;
}

void cache_free(struct thread *thread)
{
    if (thread->cache)
        munmap(thread->cache, thread->cache->bytes);
}

/* Makes the line the most recently used, and returns whether it was present. `place` keeps the
 * number of the node that the line last had. */
INLINE bool use_in_full_cache(struct thread *thread, uint64_t line, uint32_t *place)
{
    struct cache *cache = thread->cache;
    struct node *nodes = cache->nodes;
    uint64_t line_size = UINT64_C(1) << shape.line_shift;
    uint32_t number = *place;
    bool present = nodes[number].line_end == line + line_size;
    if (!present && cache->nodes_in_use < cache->line_count) {
        number = ++cache->nodes_in_use;
    } else {
        if (!present) {
            number = nodes[0].newer;
            /* If the line is still in use, its next hit must bring it back. */
            revoke_line(thread->permits, nodes[number].line_end - line_size);
        }
        nodes[nodes[number].newer].older = nodes[number].older;
        nodes[nodes[number].older].newer = nodes[number].newer;
    }
    nodes[number] = (struct node){line + line_size, .newer = 0, .older = nodes[0].older};
    nodes[nodes[0].older].newer = number;
    *place = number;
    nodes[0].older = number;
    return present;
}

static uint64_t set_number(const struct cache *cache, uint64_t address)
{
    uint64_t line = address >> shape.line_shift, sets = cache->set_count;
    bool is_power_of_two = !(sets & (sets - 1)); /* which spares a division */
    return is_power_of_two ? line & (sets - 1) : line % sets;
}

/* Returns the index of the line's way, for which it may evict another line. */
static uint32_t place_in_set(struct cache *cache, struct way *set, const struct access *access)
{
    struct way *before = cache->ways + access->own->history->ways[access->first];
    if (before->page == access->own && before->first == access->first)
        return before - cache->ways;
    struct way *oldest = set;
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
    uint64_t line = sector_address(access->own, first), set = set_number(cache, line);
    if (cache->latest_lines[set] != line) {
        revoke_line(access->thread->permits, cache->latest_lines[set]);
        cache->latest_lines[set] = line;
    }
    if (!held)
        history->ways[first] = place_in_set(cache, cache->ways + set * cache->ways_per_set, access);
    cache->ways[history->ways[first]].used_at = ++cache->clock;
    return use_in_full_cache(access->thread, line, &history->lru_nodes[first]);
}
