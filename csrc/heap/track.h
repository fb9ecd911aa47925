/* Entering and removing blocks.
 * There is no thread-local storage here, because that would lengthen each thread's DTV, which
 * lives on the heap, and so move the program's blocks. */
#pragma once
#include "shortcuts.h"

enum { REGION_NUMBERS = 1 << (ADDRESS_BITS - HEAP_REGION_SHIFT) };
enum { MALLOC_ALIGNMENT = _Alignof(max_align_t) };

#pragma GCC visibility push(hidden)
/* For each region that has a leaf, a byte for each of its smallest granules. It is 0 unless a block
 * that was entered starts there. Unlike the entries, these are dense enough to stay in the cache.
 */
extern uint8_t *region_marks[REGION_NUMBERS];
/* The start of the operator new that ours forwards to. Its call to malloc needs no entry. */
extern uintptr_t wrapped_new;

/* Whether the exact model must hear of each block that is freed. */
extern int tells_model;
void find_model(void);
void tell_model(enum heap_message message, const void *address, size_t size);

void start_tracking(unsigned smallest_shift);
void enter_block(void *block, size_t size, uint32_t site);
void forget_entered(void *block);
/* Singles out a block that was entered, until it is freed. Returns false if it was not entered. */
bool mark_as_probe(void *block);
bool is_live_probe(void *block);
#pragma GCC visibility pop

/* Returns NULL if the block's region has no leaf. */
INLINE uint8_t *mark_of(const void *block)
{
    uint64_t address = (uintptr_t)block;
    uint8_t *marks = LOAD(region_marks[(address >> HEAP_REGION_SHIFT) % REGION_NUMBERS]);
    return marks ? marks + ((address & HEAP_REGION_MASK) >> table.smallest_shift) : NULL;
}

INLINE bool is_entered(const void *block)
{
    const uint8_t *mark = mark_of(block);
    return mark && LOAD(*mark);
}

/* Call it before the block is freed, since afterwards another thread may own the address. */
INLINE void forget(void *block)
{
    if (is_entered(block))
        forget_entered(block);
}

/* Must be inlined into the function that the program called, whose caller it records. The frame
 * record starts with the caller's frame pointer. Returns `block`. */
INLINE void *track_aligned(void *block, size_t size, size_t alignment)
{
    struct call call = {.pc = without_tag((uintptr_t)__builtin_return_address(0)),
                        .fp = *(const uint64_t *)__builtin_frame_address(0),
                        .stack = __builtin_dwarf_cfa(),
                        .size = size,
                        .alignment = alignment > MALLOC_ALIGNMENT ? alignment : MALLOC_ALIGNMENT};
    if (block)
        enter_call(&call, block);
    return block;
}

INLINE void *track(void *block, size_t size)
{
    return track_aligned(block, size, MALLOC_ALIGNMENT);
}
