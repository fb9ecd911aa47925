/* Turning a thread page's counts into records. A thread does it as each slot ends, and hwcount does
 * it for the slot in which the program ended. */
#pragma once
#include <stddef.h>

#include "arena.h"

/* How one thread used one line in one slot. */
struct line_use {
    uint64_t reads, writes;
    uint64_t address; /* of the last access that was noted, which `ip_low` made */
    uint32_t ip_low;
};

INLINE struct line_use sum_sectors(const struct thread_page *page, unsigned first, unsigned count,
                                   unsigned sector_size)
{
    struct line_use use = {0};
    /* Backwards, so that the address is in the first sector that was used. */
    for (unsigned index = first + count; index-- > first;) {
        const struct sector_use *sector = &page->uses[index];
        if (!(sector->reads | sector->writes))
            continue;
        use.reads += sector->reads;
        use.writes += sector->writes;
        use.address = page->address + index * sector_size + sector->offset;
        use.ip_low = sector->ip_low;
    }
    return use;
}

/* Lines share a record if this is the same for them: if their counts lie between the same powers of
 * 4, and they are all read, all written, or all both. */
static inline uint8_t grouping_key(struct line_use use)
{
    unsigned magnitude = __builtin_clzll(use.reads + use.writes) / 2;
    return magnitude << 2 | !use.reads << 1 | !use.writes;
}

/* Stores SECTORS records at most, and returns how many. */
INLINE size_t summarize_activity(const struct thread_page *page, uint64_t line_size,
                                 struct activity *out)
{
    unsigned sectors_per_line = line_size > 64 ? line_size / 64 : 1;
    unsigned sector_size = line_size / sectors_per_line;
    uint8_t keys[SECTORS], first_lines[SECTORS];
    size_t count = 0;
    for (unsigned line = 0; line < SECTORS / sectors_per_line; line++) {
        struct line_use use =
            sum_sectors(page, line * sectors_per_line, sectors_per_line, sector_size);
        if (!(use.reads | use.writes))
            continue;
        uint8_t key = grouping_key(use);
        size_t row = 0;
        while (row < count && keys[row] != key)
            row++;
        if (row == count) {
            out[count++] = (struct activity){.address = use.address,
                                             .ip_low = use.ip_low,
                                             .thread = page->thread,
                                             .era = page->era,
                                             .slot = page->slot,
                                             .cpu = page->cpu};
            keys[row] = key;
            first_lines[row] = line;
        }
        out[row].lines |= UINT64_C(1) << (line - first_lines[row]);
        out[row].reads += use.reads;
        out[row].writes += use.writes;
    }
    return count;
}
