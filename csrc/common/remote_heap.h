/* Looking blocks up in a process's table of heap blocks, by copying parts of it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "heap_table.h"

/* Copies all of `size` bytes, or returns false with errno set. Whatever links remote_heap.c defines
 * this: the inspector reads another process, and the exact model reads its own. */
bool remote_read(int pid, uint64_t address, void *out, size_t size);

/* The parts of one process's table that every look-up needs. */
struct remote_heap {
    int pid;
    uint64_t table;
    uint32_t smallest_shift, region_count, huge_count;
    bool skips_blocks;
    uint64_t regions[HEAP_MAX_REGIONS];
    struct heap_block huge[HEAP_MAX_HUGE_BLOCKS];
    size_t reads; /* system calls spent on look-ups; the caller may reset it */
};

bool remote_heap_open(struct remote_heap *heap, int pid, uint64_t table);

/* Finds the live block that holds `address`, and returns whether there is one. */
bool remote_heap_find(struct remote_heap *heap, uint64_t address, struct heap_block *block);

/* Whether a block that was not entered may hold `address`. */
bool remote_heap_may_skip(const struct remote_heap *heap, uint64_t address);

/* Stores as much of a stack as is true of all the origin's blocks. Returns whether it could. */
bool remote_heap_stack(const struct remote_heap *heap, uint32_t origin,
                       struct heap_snapshot *stack);
