/* Turning a block's counts into records. A thread does it as each slot ends, and hwcount does it
 * for what a program leaves behind. */
#pragma once
#include <stddef.h>

#include "arena.h"

/* Stores SECTORS records at most, and returns how many. */
static inline size_t activity_of(const struct block *block, uint64_t line_size,
                                 struct activity *out)
{
    unsigned per_line = line_size > 64 ? line_size / 64 : 1, sector_size = line_size / per_line;
    uint8_t likenesses[SECTORS], first_lines[SECTORS];
    size_t count = 0;
    for (unsigned line = 0; line < SECTORS / per_line; line++) {
        uint64_t reads = 0, writes = 0, address = 0;
        uint32_t ip_low = 0;
        for (unsigned index = (line + 1) * per_line; index-- > line * per_line;) {
            uint64_t used = __atomic_load_n(&block->used[index], __ATOMIC_RELAXED);
            if (block->reads[index] | block->writes[index]) {
                reads += block->reads[index];
                writes += block->writes[index];
                ip_low = block->ips_low[index];
                address = block->address + index * sector_size + (used ? __builtin_ctzll(used) : 0);
            }
        }
        if (!(reads | writes))
            continue;
        uint8_t likeness = __builtin_clzll(reads + writes) / 2 << 2 | !reads << 1 | !writes;
        size_t row = 0;
        while (row < count && likenesses[row] != likeness)
            row++;
        if (row == count) {
            out[count++] = (struct activity){.address = address,
                                             .ip_low = ip_low,
                                             .thread = block->thread,
                                             .era = block->era,
                                             .slot = block->slot,
                                             .cpu = block->cpu};
            likenesses[row] = likeness;
            first_lines[row] = line;
        }
        out[row].lines |= UINT64_C(1) << (line - first_lines[row]);
        out[row].reads += reads;
        out[row].writes += writes;
    }
    return count;
}
