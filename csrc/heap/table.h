/* The table of live heap blocks. The preloaded library keeps it in the program's private memory,
 * and the profiler reads it from outside, so the program never logs, locks or reads a clock. */
#ifndef HWC_HEAP_TABLE_H
#define HWC_HEAP_TABLE_H

#include <stdint.h>

#define HEAP_MAGIC 0x3170616568637768 /* "hwcheap1" */
#define HEAP_LIBRARY_NAME "/libhwcount_heap"

/* Address space is shadowed in regions, each with a leaf of entries made on first use. A leaf has
 * four levels. A block goes to the level whose granule is the largest not above its size, so no
 * two blocks start in one granule and a block spans at most HEAP_REACH of them. */
enum {
    HEAP_REGION_SHIFT = 26,
    HEAP_LEVELS = 4,
    HEAP_REACH = 64,
    HEAP_MAX_REGIONS = 8192,
    HEAP_MAX_HUGE = 1024,
    HEAP_SITES = 1 << 14,
    HEAP_SNAPSHOTS = 4096,
    HEAP_SNAPSHOTS_PER_SITE = 16,
    HEAP_SNAPSHOT_BYTES = 2016,
};

#define HEAP_REGION_MASK ((UINT64_C(1) << HEAP_REGION_SHIFT) - 1)
#define HEAP_HUGE_SIZE (UINT64_C(1) << HEAP_REGION_SHIFT)

static inline unsigned heap_granule_shift(unsigned level, unsigned smallest_shift)
{
    return level ? 2 + 6 * level : smallest_shift;
}

/* The coarsest level comes first, so only the last one's length depends on the allocator. */
static inline uint64_t heap_entry_index(unsigned level, unsigned shift, uint64_t address)
{
    static const uint32_t starts[HEAP_LEVELS] = {512 + 4096 + 262144, 512 + 4096, 512, 0};
    return starts[level] + ((address & HEAP_REGION_MASK) >> shift);
}

/* A region's number and its leaf's address in one word, so that they are published together. */
static inline uint64_t heap_region_word(uint64_t number, uint64_t leaf)
{
    return number << 36 | leaf >> 12;
}
static inline uint64_t heap_region_number(uint64_t word) { return word >> 36; }
static inline uint64_t heap_region_leaf(uint64_t word) { return word << 28 >> 16; }

/* An origin is 0 (unknown), a site, or HEAP_SITES + the snapshot taken for this very block.
 * An entry of 0 is empty. */
static inline uint64_t heap_entry(uint64_t size, uint64_t offset, uint64_t origin)
{
    return size << 38 | origin << 20 | offset;
}
static inline uint64_t heap_entry_size(uint64_t entry) { return entry >> 38; }
static inline uint32_t heap_entry_origin(uint64_t entry) { return entry >> 20 & 0x3ffff; }
static inline uint64_t heap_entry_offset(uint64_t entry) { return entry & 0xfffff; }

struct heap_block {
    uint64_t address, size, origin;
};

/* One caller of the allocator asking for one order of size. */
struct heap_site {
    uint64_t key; /* the return address, with the size's bit length in the top byte */
    uint64_t snapshots_taken;
};

static inline uint64_t heap_site_caller(uint64_t key) { return key << 8 >> 8; }

/* The caller's stack as it was, for the profiler to unwind if the block turns out to matter. */
struct heap_snapshot {
    uint64_t pc, sp, fp, size;
    unsigned char stack[HEAP_SNAPSHOT_BYTES];
};

struct heap_table {
    uint32_t smallest_shift, region_count, huge_count, snapshot_count;
    uint64_t regions[HEAP_MAX_REGIONS];
    struct heap_block huge[HEAP_MAX_HUGE];
    struct heap_site sites[HEAP_SITES];
    uint16_t site_snapshots[HEAP_SITES][HEAP_SNAPSHOTS_PER_SITE]; /* origins */
    struct heap_snapshot snapshots[HEAP_SNAPSHOTS];
};

/* What the library tells the exact model: by a call, or under the emulator as the arguments of a
 * getpid, after HEAP_MAGIC. */
enum heap_message { HEAP_TABLE_IS_AT, HEAP_FREED, HEAP_UNMAPPED };

/* Lies in the library's data segment, where the profiler searches for it. */
struct heap_signpost {
    uint64_t magic;
    struct heap_table *table;
};

#endif
