/* What is known of one heap block. The heap table, the inspector's records and the exact model's
 * arena all hold these, and Python reads them through cffi. */
#pragma once
#include <stdint.h>

enum { HEAP_SNAPSHOT_BYTES = 2016 };

/* `origin` tells where the block was allocated. See heap_table.h. */
struct heap_block {
    uint64_t address, size, origin;
};

/* The stack of the allocator's caller, for hwcount to unwind if the block turns out to matter.
 * `alignment` is what the call was promised, or 0 if that is not known. `size` is how many bytes of
 * `stack` are filled. */
struct heap_snapshot {
    uint64_t pc, sp, fp, alignment, size;
    unsigned char stack[HEAP_SNAPSHOT_BYTES];
};
