/* The table's regions and entries. */
#define _GNU_SOURCE
#include "track.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "../common/own_memory.h"

/* Where address space is limited, the leaves may take one part in this many of it. */
enum { PART_OF_LIMIT = 32 };

struct heap_table table;
uint8_t *region_marks[REGION_NUMBERS];
size_t small_entries_offset;
static uint32_t max_regions;
uintptr_t wrapped_new;
__attribute__((used)) static struct heap_locator locator = {HEAP_MAGIC, &table};

INLINE unsigned level_of(size_t size)
{
    return (size >= SMALL_BLOCK_BYTES) + (size >= 1 << 14) + (size >= 1 << 20);
}

INLINE size_t granules_in_region(void) { return HEAP_HUGE_SIZE >> table.smallest_shift; }

/* A region's memory holds its marks, and then its leaf. */
INLINE void *entry_of(unsigned level, uint64_t address)
{
    uint8_t *marks = LOAD(region_marks[(address >> HEAP_REGION_SHIFT) % REGION_NUMBERS]);
    unsigned shift = heap_granule_shift(level, table.smallest_shift);
    return marks + granules_in_region() + heap_entry_place(level, shift, address);
}

static size_t region_bytes(void)
{
    size_t last_entry = heap_entry_place(0, table.smallest_shift, HEAP_REGION_MASK);
    return granules_in_region() + last_entry + heap_entry_bytes(0);
}

void start_tracking(unsigned smallest_shift)
{
    int saved_errno = errno;
    table.smallest_shift = smallest_shift;
    small_entries_offset = granules_in_region() + heap_entry_place(0, smallest_shift, 0);
    struct rlimit space = {RLIM_INFINITY, 0}, data = space;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    rlim_t limit = MIN(space.rlim_cur, data.rlim_cur);
    rlim_t leaves = 1 + limit / PART_OF_LIMIT / region_bytes();
    max_regions = MIN(leaves, HEAP_MAX_REGIONS);
    mark_own_variables();
    start_stack_bounds();
    errno = saved_errno;
}

COLD static void add_region(uint64_t number)
{
    if (LOAD(table.region_count) >= LOAD(max_regions))
        return;
    int saved_errno = errno;
    uint8_t *found = NULL, *marks = map_own_memory(region_bytes(), -1);
    errno = saved_errno;
    if (!marks) {
        STORE(max_regions, 0); /* or each malloc would try again */
        return;
    }
    if (!COMPARE_AND_SWAP(region_marks[number], found, marks)) {
        munmap(marks, region_bytes());
        return;
    }
    uint32_t index = FETCH_INCREMENT(table.region_count);
    uintptr_t leaf = (uintptr_t)marks + granules_in_region();
    if (index < HEAP_MAX_REGIONS)
        STORE(table.regions[index], heap_region_word(number, leaf));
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

/* Removes the entry that the mark stands for, and returns its block's size. */
INLINE uint64_t remove_entry(uint8_t *mark, uint64_t address)
{
    unsigned kind = LOAD(*mark) & ~PROBE_MARK;
    STORE(*mark, 0);
    if (kind == HUGE_MARK)
        return forget_huge(address);
    if (!kind)
        return 0;
    /* Only the model needs the size, and to load it would often miss the cache. */
    uint64_t entry;
    if (kind == SMALL_MARK) {
        uint32_t *place = entry_of(0, address);
        entry = tells_model ? heap_widen_entry(LOAD(*place)) : 0;
        STORE(*place, 0);
    } else {
        uint64_t *place = entry_of(kind - 1, address);
        entry = tells_model ? LOAD(*place) : 0;
        STORE(*place, 0);
    }
    return heap_entry_size(entry);
}

void enter_block(void *block, size_t size, uint32_t site)
{
    uint64_t address = (uintptr_t)block;
    uint8_t *mark = mark_of(block);
    if (UNLIKELY(!mark)) {
        if (address >> ADDRESS_BITS)
            return;
        add_region(address >> HEAP_REGION_SHIFT);
        if (!(mark = mark_of(block)))
            return;
    }
    if (UNLIKELY(LOAD(*mark))) /* operator new enters again what the malloc under it entered */
        remove_entry(mark, address);
    if (UNLIKELY(size >= HEAP_HUGE_SIZE)) {
        enter_huge(address, size, site);
        STORE(*mark, HUGE_MARK);
        return;
    }
    unsigned level = level_of(size);
    uint64_t granule = UINT64_C(1) << heap_granule_shift(level, table.smallest_shift);
    uint64_t offset = address & (granule - 1);
    if (level)
        STORE(*(uint64_t *)entry_of(level, address), heap_entry(size, offset, site));
    else
        STORE(*(uint32_t *)entry_of(level, address), heap_small_entry(size, offset, site));
    STORE(*mark, level + 1);
}

void forget_entered(void *block)
{
    uint64_t size = remove_entry(mark_of(block), (uintptr_t)block);
    if (tells_model && size)
        tell_model(HEAP_FREED, block, size);
}

void drop_entry(void *block)
{
    uint8_t *mark = mark_of(block);
    if (mark && LOAD(*mark))
        remove_entry(mark, (uintptr_t)block);
}

bool mark_as_probe(void *block)
{
    uint8_t *mark = mark_of(block);
    if (!mark || !LOAD(*mark))
        return false;
    STORE(*mark, LOAD(*mark) | PROBE_MARK);
    return true;
}

bool is_live_probe(void *block) { return LOAD(*mark_of(block)) & PROBE_MARK; }
