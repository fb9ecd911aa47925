/* Reading another process's memory, and the table of heap blocks that it keeps. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "../heap/table.h"

/* All of `size` bytes, or false with errno set. */
bool remote_read(int pid, uint64_t address, void *out, size_t size);

/* Its /proc/PID/maps, or NULL. */
FILE *remote_maps_open(int pid);

/* Where the process keeps its struct heap_table, or 0. */
uint64_t remote_heap_locate(int pid);

/* The parts of one process's table that every look-up needs. */
struct remote_heap {
    int pid;
    uint64_t table;
    uint32_t smallest_shift, region_count, huge_count;
    uint64_t regions[HEAP_MAX_REGIONS];
    struct heap_block huge[HEAP_MAX_HUGE];
    size_t reads; /* system calls spent on look-ups; the caller may reset it */
};

bool remote_heap_open(struct remote_heap *heap, int pid, uint64_t table);

/* The live block that holds `address`. */
bool remote_heap_find(struct remote_heap *heap, uint64_t address, struct heap_block *block);

/* The stacks that stand for an origin: the block's own, or those of its site's first blocks, or,
 * failing those, an empty one with just the site's caller. Returns how many. */
size_t remote_heap_stacks(const struct remote_heap *heap, uint32_t origin,
                          struct heap_snapshot stacks[HEAP_SNAPSHOTS_PER_SITE]);
