/* What cores.c and caches.c share.
 *
 * Only a core's own thread changes its caches. So a write cannot take a line out of another cache.
 * It gives the line a new version in the directory instead, and a cached copy is valid only while
 * its version is the directory's. */
#pragma once
#include "counting.h"

/* An entry of a cache is a line's number with its version above it. The directory has a word for
 * each line, with the version in the same place. */
enum { LINE_BITS = ADDRESS_BITS - PERMIT_SHIFT };
#define LINE_MASK ((UINT64_C(1) << LINE_BITS) - 1)
#define NEXT_VERSION (UINT64_C(1) << LINE_BITS)

/* The rest of a directory's word. A holder's bit only says which cores may have a copy: it stays
 * after an eviction, and cores share the bits if there are many. */
enum { HOLDER_BITS = 39 };
#define HOLDERS ((UINT64_C(1) << HOLDER_BITS) - 1)
#define IS_EXCLUSIVE (UINT64_C(1) << HOLDER_BITS)
#define IS_MODIFIED (IS_EXCLUSIVE << 1)
#define IS_CONTENDED (IS_EXCLUSIVE << 2) /* one core has taken it from another */

/* The directory has two levels, and its leaves are made on first use. */
enum { DIRECTORY_LEAF_BITS = 20 };

/* Each set has its most recent entry first. */
struct cache {
    uint64_t *entries;
    uint32_t sets, ways;
};

struct core {
    struct cache l1, l2, tlb;
    struct permits *permits;
    uint64_t permit_mask;
    uint64_t holder_bit;
    struct core *next_with_bit;
    struct core *next_ended;
};

#pragma GCC visibility push(hidden)
extern uint64_t **directory;
extern struct core *cores_by_bit[HOLDER_BITS];
/* Returns NULL if there is no memory. */
uint64_t *add_directory_leaf(uint64_t line);
#pragma GCC visibility pop
