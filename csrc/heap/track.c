/* The uncommon cases: a new region, a new site, a stack snapshot, a huge block. */
#define _GNU_SOURCE
#include "track.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "../common/own_memory.h"
#include "../common/readable.h"

enum { REGION_SLOTS = 2 * HEAP_MAX_REGIONS, SITE_PROBES = 8 };
/* Where address space is limited, the leaves may take one part in this many of it. */
enum { PART_OF_LIMIT = 32 };

struct heap_table table;
uintptr_t small_entries[REGION_NUMBERS];
uint64_t saturated_keys[HEAP_SITES];
static uint64_t region_slots[REGION_SLOTS];
static uint32_t max_regions;
uintptr_t wrapped_new;
__attribute__((used)) static struct heap_locator locator = {HEAP_MAGIC, &table};

INLINE unsigned level_of(size_t size)
{
    return (size >= SMALL_BLOCK_BYTES) + (size >= 1 << 14) + (size >= 1 << 20);
}

INLINE uint64_t *entry_in(uint64_t region, unsigned level, uint64_t address)
{
    unsigned shift = heap_granule_shift(level, table.smallest_shift);
    return (uint64_t *)heap_region_leaf(region) + heap_entry_index(level, shift, address);
}

INLINE uint64_t offset_in_granule(unsigned level, uint64_t address)
{
    return address & ((UINT64_C(1) << heap_granule_shift(level, table.smallest_shift)) - 1);
}

INLINE void enter(uint64_t region, unsigned level, uint64_t address, size_t size, uint32_t origin)
{
    STORE(*entry_in(region, level, address),
          heap_entry(size, offset_in_granule(level, address), origin));
}

/* Returns the entry that was there, or 0. */
INLINE uint64_t remove_at(uint64_t region, unsigned level, uint64_t address)
{
    uint64_t *place = entry_in(region, level, address);
    uint64_t entry = LOAD(*place);
    if (!entry || heap_entry_offset(entry) != offset_in_granule(level, address))
        return 0;
    STORE(*place, 0);
    return entry;
}

static size_t leaf_bytes(void)
{
    return 8 * (heap_entry_index(0, table.smallest_shift, HEAP_REGION_MASK) + 1);
}

void start_tracking(unsigned smallest_shift)
{
    int saved_errno = errno;
    table.smallest_shift = smallest_shift;
    struct rlimit space = {RLIM_INFINITY, 0}, data = space;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    rlim_t limit = MIN(space.rlim_cur, data.rlim_cur);
    rlim_t leaves = 1 + limit / PART_OF_LIMIT / leaf_bytes();
    max_regions = MIN(leaves, HEAP_MAX_REGIONS);
    mark_own_variables();
    errno = saved_errno;
}

COLD static uint64_t add_region(uint64_t *slot, uint64_t number)
{
    size_t bytes = leaf_bytes();
    int saved_errno = errno;
    void *leaf = map_own_memory(bytes, -1);
    errno = saved_errno;
    if (!leaf) {
        STORE(max_regions, 0); /* or each malloc would try again */
        return 0;
    }
    uint64_t found = 0, word = heap_region_word(number, (uintptr_t)leaf);
    if (!COMPARE_AND_SWAP(*slot, found, word)) {
        munmap(leaf, bytes);
        return found;
    }
    uint32_t index = FETCH_INCREMENT(table.region_count);
    if (index < HEAP_MAX_REGIONS)
        STORE(table.regions[index], word);
    uint64_t start = number << HEAP_REGION_SHIFT;
    if (table.smallest_shift == GLIBC_SHIFT && !tells_model)
        STORE(small_entries[number],
              (uintptr_t)entry_in(word, 0, start) - 8 * (start >> GLIBC_SHIFT));
    return word;
}

/* Returns the region's word, or 0. */
static uint64_t find_region(uint64_t address, int create)
{
    uint64_t number = address >> HEAP_REGION_SHIFT;
    if (address >> ADDRESS_BITS)
        return 0;
    for (uint64_t slot = number;; slot++) {
        uint64_t word = LOAD(region_slots[slot % REGION_SLOTS]);
        if (!word && create && LOAD(table.region_count) < LOAD(max_regions))
            word = add_region(&region_slots[slot % REGION_SLOTS], number);
        if (!word || heap_region_number(word) == number)
            return word;
    }
}

/* Finds or makes the site, and returns its number, or 0 if there is no room for it. */
static uint32_t find_site(uint64_t key)
{
    for (uint32_t probe = 0; probe < SITE_PROBES; probe++) {
        uint32_t site = (site_hash(key) + probe) % HEAP_SITES;
        if (!site)
            continue;
        uint64_t found = LOAD(table.sites[site].key);
        if ((!found && COMPARE_AND_SWAP(table.sites[site].key, found, key)) || found == key)
            return site;
    }
    return 0;
}

/* The stack may end at the next page, as a coroutine's does. */
COLD static size_t copy_stack(unsigned char *copy, char *stack)
{
    size_t in_page = -(uintptr_t)stack % MIN_PAGE_BYTES, size = HEAP_SNAPSHOT_BYTES;
    int saved_errno = errno;
    if (in_page < size && !readable((uintptr_t)stack + in_page))
        size = in_page;
    errno = saved_errno;
    /* The exact source would count a call to memcpy as the program's own work. */
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        *(uint64_t *)(copy + at) = *(volatile uint64_t *)(stack + at);
    return size;
}

/* `frame` is a frame record: the caller's frame pointer, then the return address. */
static uint32_t find_origin(size_t size, size_t alignment, void *const *frame, void *stack)
{
    void *caller = (void *)without_tag((uintptr_t)frame[1]);
    uint64_t key = site_key(caller, size);
    uint32_t site = find_site(key);
    if (!site || LOAD(table.sites[site].snapshots_taken) >= HEAP_SNAPSHOTS_PER_SITE) {
        if (site && site == site_hash(key) && !LOAD(saturated_keys[site]))
            STORE(saturated_keys[site], key);
        return site;
    }
    uint64_t turn = FETCH_INCREMENT(table.sites[site].snapshots_taken);
    if (turn >= HEAP_SNAPSHOTS_PER_SITE)
        return site;
    uint32_t index = FETCH_INCREMENT(table.snapshot_count);
    if (index >= HEAP_SNAPSHOTS)
        return site;
    struct heap_snapshot *snapshot = &table.snapshots[index];
    snapshot->pc = (uintptr_t)caller;
    snapshot->sp = (uintptr_t)stack;
    snapshot->fp = (uintptr_t)frame[0];
    snapshot->alignment = MAX(alignment, MALLOC_ALIGNMENT);
    snapshot->size = copy_stack(snapshot->stack, stack);
    STORE_RELEASE(table.site_snapshots[site][turn], HEAP_SITES + index);
    return HEAP_SITES + index;
}

/* Returns the block's size, or 0. */
static uint64_t forget_huge(uint64_t address)
{
    uint32_t count = LOAD(table.huge_count);
    uint64_t size = 0;
    for (uint32_t index = 0; index < count; index++)
        if (LOAD(table.huge[index].address) == address) {
            size = LOAD(table.huge[index].size);
            STORE(table.huge[index].size, 0);
            STORE_RELEASE(table.huge[index].address, 0);
        }
    return size;
}

static void enter_huge(uint64_t address, size_t size, uint32_t origin)
{
    forget_huge(address); /* operator new enters again what the malloc under it entered */
    for (uint32_t index = 0; index < HEAP_MAX_HUGE_BLOCKS; index++) {
        uint64_t vacant = 0;
        if (!COMPARE_AND_SWAP(table.huge[index].address, vacant, address))
            continue;
        STORE(table.huge[index].origin, origin);
        STORE(table.huge[index].size, size);
        uint32_t count = LOAD(table.huge_count);
        while (count <= index && !COMPARE_AND_SWAP(table.huge_count, count, index + 1))
            ;
        return;
    }
}

void *track_slowly(void *block, size_t size, size_t alignment, void *const *frame, void *stack)
{
    if (!block)
        return NULL;
    uint64_t address = (uintptr_t)block;
    uint32_t origin = find_origin(size, alignment, frame, stack);
    if (size >= HEAP_HUGE_SIZE) {
        enter_huge(address, size, origin);
        return block;
    }
    uint64_t region = find_region(address, 1);
    if (region)
        enter(region, level_of(size), address, size, origin);
    return block;
}

/* The size comes from the table, since an allocator need not have malloc_usable_size. */
void forget_slowly(void *block)
{
    uint64_t address = (uintptr_t)block, entry = 0;
    uint64_t region = find_region(address, 0);
    for (unsigned level = 0; region && !entry && level < HEAP_LEVELS; level++)
        entry = remove_at(region, level, address);
    uint64_t size = entry ? heap_entry_size(entry) : forget_huge(address);
    if (tells_model && size)
        tell_model(HEAP_FREED, block, size);
}
