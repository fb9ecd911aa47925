/* The process runs on while we read, and may have overwritten its table: every index is checked. */
#include "remote_heap.h"

#include <sys/param.h>

#define READ_FIELD(heap, field, skip, out, size)                                                   \
    remote_read((heap)->pid, (heap)->table + offsetof(struct heap_table, field) + (skip), out, size)

bool remote_heap_open(struct remote_heap *heap, int pid, uint64_t table)
{
    heap->pid = pid;
    heap->table = table;
    struct {
        uint32_t smallest_shift, region_count, huge_count, skips_blocks;
    } start; /* of struct heap_table */
    _Static_assert(sizeof start == offsetof(struct heap_table, regions), "its first fields");
    if (!READ_FIELD(heap, smallest_shift, 0, &start, sizeof start))
        return false;
    if (start.smallest_shift < PACKED_SHIFT || start.smallest_shift > GLIBC_SHIFT)
        return false;
    heap->smallest_shift = start.smallest_shift;
    heap->skips_blocks = start.skips_blocks;
    heap->region_count = MIN(start.region_count, HEAP_MAX_REGIONS);
    heap->huge_count = MIN(start.huge_count, HEAP_MAX_HUGE_BLOCKS);
    return READ_FIELD(heap, regions, 0, heap->regions,
                      heap->region_count * sizeof *heap->regions) &&
           READ_FIELD(heap, huge, 0, heap->huge, heap->huge_count * sizeof *heap->huge);
}

static uint64_t leaf_of(const struct remote_heap *heap, uint64_t address)
{
    for (uint32_t index = 0; index < heap->region_count; index++)
        if (heap_region_number(heap->regions[index]) == address >> HEAP_REGION_SHIFT)
            return heap_region_leaf(heap->regions[index]);
    return 0;
}

/* Searches one level for blocks that start from `low` to `high`, which lie in one region. */
static bool search(struct remote_heap *heap, unsigned level, uint64_t low, uint64_t high,
                   uint64_t address, struct heap_block *block)
{
    uint64_t leaf = leaf_of(heap, low);
    union {
        uint64_t wide[HEAP_MAX_GRANULES + 1];
        uint32_t small[HEAP_MAX_GRANULES + 1];
    } entries;
    unsigned shift = heap_granule_shift(level, heap->smallest_shift);
    size_t count = (high >> shift) - (low >> shift) + 1;
    if (!leaf)
        return false;
    heap->reads++;
    if (!remote_read(heap->pid, leaf + heap_entry_place(level, shift, low), &entries,
                     heap_entry_bytes(level) * count))
        return false;
    while (count--) {
        uint64_t entry = level ? entries.wide[count] : heap_widen_entry(entries.small[count]);
        uint64_t start = (((low >> shift) + count) << shift) + heap_entry_offset(entry);
        if (address - start < heap_entry_size(entry)) {
            *block = (struct heap_block){start, heap_entry_size(entry), heap_entry_origin(entry)};
            return true;
        }
    }
    return false;
}

bool remote_heap_find(struct remote_heap *heap, uint64_t address, struct heap_block *block)
{
    for (uint32_t index = 0; index < heap->huge_count; index++)
        if (address - heap->huge[index].address < heap->huge[index].size) {
            *block = heap->huge[index];
            return true;
        }
    uint64_t region_start = address & ~HEAP_REGION_MASK;
    for (unsigned level = 0; level < HEAP_LEVELS; level++) {
        uint64_t largest = UINT64_C(1) << heap_granule_shift(level + 1, 0);
        uint64_t low = address > largest ? address - largest : 0;
        if (search(heap, level, MAX(low, region_start), address, address, block))
            return true;
        /* The block may start in the region before. */
        if (low < region_start && search(heap, level, low, region_start - 1, address, block))
            return true;
    }
    return false;
}

bool remote_heap_may_skip(const struct remote_heap *heap, uint64_t address)
{
    return heap->skips_blocks && leaf_of(heap, address);
}

bool remote_heap_stack(const struct remote_heap *heap, uint32_t origin, struct heap_snapshot *stack)
{
    struct heap_site site;
    if (!origin || origin >= HEAP_SITES ||
        !READ_FIELD(heap, sites, origin * sizeof site, &site, sizeof site))
        return false;
    if (site.snapshot >= HEAP_SNAPSHOTS) {
        *stack = (struct heap_snapshot){.pc = heap_site_caller(site.word)};
        return !site.parent;
    }
    if (!READ_FIELD(heap, snapshots, site.snapshot * sizeof *stack, stack, sizeof *stack))
        return false;
    stack->size = MIN(stack->size, site.known_words * sizeof(uint64_t));
    return stack->size <= HEAP_SNAPSHOT_BYTES;
}
