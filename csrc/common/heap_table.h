/* The table of live heap blocks. The preloaded library keeps it in the program's private memory,
 * and the profiler reads it from outside, so the program never logs or locks. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "heap_records.h"

#define HEAP_MAGIC 0x3170616568637768 /* "hwcheap1" */
#define HEAP_LIBRARY_NAME "/libhwcount_heap"
/* This environment variable is set when the program runs under QEMU with the model's plugin. */
#define EMULATED_VARIABLE "HWCOUNT_EMULATED"

/* Address space is shadowed in regions, each with a leaf of entries made on first use. A leaf has
 * four levels. A block goes to the level whose granule is the largest not above its size, so no
 * two blocks start in one granule and a block spans at most HEAP_MAX_GRANULES of them. */
enum {
    HEAP_REGION_SHIFT = 26,
    HEAP_LEVELS = 4,
    HEAP_MAX_GRANULES = 64,
    HEAP_MAX_REGIONS = 8192,
    HEAP_MAX_HUGE_BLOCKS = 1024,
    HEAP_SITES = 1 << 18,
    HEAP_SNAPSHOTS = 8192,
    HEAP_NO_SLOT = UINT8_MAX,
};

/* The first level's granule. glibc's blocks are at least 32 bytes apart; other allocators pack them
 * 8 apart. */
enum { GLIBC_SHIFT = 5, PACKED_SHIFT = 3 };

#define HEAP_REGION_MASK ((UINT64_C(1) << HEAP_REGION_SHIFT) - 1)
#define HEAP_HUGE_SIZE (UINT64_C(1) << HEAP_REGION_SHIFT)

/* Above the first level, the granules are 256 bytes, 16 KiB and 1 MiB. */
static inline unsigned heap_granule_shift(unsigned level, unsigned smallest_shift)
{
    return level ? 2 + 6 * level : smallest_shift;
}

static inline unsigned heap_entry_bytes(unsigned level) { return level ? 8 : 4; }

/* How many bytes into its leaf an entry lies. The coarsest level comes first, so only the last
 * one's length depends on the allocator. */
static inline uint64_t heap_entry_place(unsigned level, unsigned shift, uint64_t address)
{
    /* The entries of each level. The coarsest needs only 64, and is padded to a page. */
    enum { LEVEL_3 = 512, LEVEL_2 = 4096, LEVEL_1 = 262144 };
    static const uint32_t starts[HEAP_LEVELS] = {LEVEL_3 + LEVEL_2 + LEVEL_1, LEVEL_3 + LEVEL_2,
                                                 LEVEL_3, 0};
    return 8 * starts[level] + heap_entry_bytes(level) * ((address & HEAP_REGION_MASK) >> shift);
}

/* A region's number and its leaf's address in one word, so that they are published together.
 * The low 36 bits are the leaf's page number. */
static inline uint64_t heap_region_word(uint64_t number, uint64_t leaf)
{
    return number << 36 | leaf >> 12;
}
static inline uint64_t heap_region_number(uint64_t word) { return word >> 36; }
static inline uint64_t heap_region_leaf(uint64_t word) { return (word & 0xfffffffff) << 12; }

/* An entry packs a block's size, its origin and its offset in its granule. An entry of 0 is empty.
 * An origin is the number of a site, or 0 if that is unknown. */
static inline uint64_t heap_entry(uint64_t size, uint64_t offset, uint64_t origin)
{
    return size << 38 | origin << 20 | offset;
}
static inline uint64_t heap_entry_size(uint64_t entry) { return entry >> 38; }
static inline uint32_t heap_entry_origin(uint64_t entry) { return entry >> 20 & 0x3ffff; }
static inline uint64_t heap_entry_offset(uint64_t entry) { return entry & 0xfffff; }

/* The first level packs the same into half the bytes, since its pages are most of the table's cost.
 */
static inline uint32_t heap_small_entry(uint32_t size, uint32_t offset, uint32_t origin)
{
    return origin << 13 | size << 5 | offset;
}
static inline uint64_t heap_widen_entry(uint32_t small)
{
    return heap_entry(small >> 5 & 0xff, small & 0x1f, small >> 13 & 0x3ffff);
}

/* A site is the start of a path of calls to the allocator, and the sites form a tree. A root is a
 * direct caller. Each site names the next slot of the stack that holds a return address, and has a
 * child for each address seen there. So all the calls that reach a site have the same return
 * addresses below that slot, and that much of one call's snapshot is true of them all. */
struct heap_site {
    uint64_t word; /* the return address. A root has the alignment's logarithm in the top byte. */
    uint32_t parent;
    uint16_t snapshot;       /* HEAP_SNAPSHOTS if it has none */
    uint8_t slot, next_slot; /* in words from the stack pointer, or HEAP_NO_SLOT */
    uint8_t known_words;     /* how much of the snapshot is true of all its calls */
    uint8_t depth, branches, recursions;
    bool ends_branch; /* or else the next site is its child */
    bool has_skipped_sizes;
};

static inline uint64_t heap_site_caller(uint64_t word) { return word << 8 >> 8; }

struct heap_table {
    uint32_t smallest_shift, region_count, huge_count;
    uint32_t skips_blocks; /* whether some site's blocks are no longer entered */
    uint64_t regions[HEAP_MAX_REGIONS];
    struct heap_block huge[HEAP_MAX_HUGE_BLOCKS];
    struct heap_site sites[HEAP_SITES];
    struct heap_snapshot snapshots[HEAP_SNAPSHOTS];
};

/* What the library tells the exact model: by a call, or under the emulator as the arguments of a
 * getpid, after HEAP_MAGIC. */
enum heap_message { HEAP_TABLE_IS_AT, HEAP_FREED, HEAP_UNMAPPED };

/* This lies in the library's data segment, where the profiler searches for it. */
struct heap_locator {
    uint64_t magic;
    struct heap_table *table;
};
