/* Entering and removing blocks.
 * There is no thread-local storage here, because that would lengthen each thread's DTV, which
 * lives on the heap, and so move the program's blocks. */
#pragma once
#include "shortcuts.h"

enum { REGION_NUMBERS = 1 << (ADDRESS_BITS - HEAP_REGION_SHIFT) };
enum { SMALL_BLOCK_BYTES = 1 << 8 }; /* the first level holds the blocks below this size */
/* A block's mark is one more than its level, or HUGE_MARK. PROBE_MARK may be added to it. */
enum { SMALL_MARK = 1, HUGE_MARK = HEAP_LEVELS + 1, PROBE_MARK = 0x80 };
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

INLINE size_t granules_in_region(void) { return HEAP_HUGE_SIZE >> table.smallest_shift; }

/* A region's memory holds its marks, and then its leaf. */
INLINE uint64_t *entry_of(unsigned level, uint64_t address)
{
    uint8_t *marks = LOAD(region_marks[(address >> HEAP_REGION_SHIFT) % REGION_NUMBERS]);
    unsigned shift = heap_granule_shift(level, table.smallest_shift);
    return (uint64_t *)(marks + granules_in_region()) + heap_entry_index(level, shift, address);
}

INLINE void write_entry(uint8_t *mark, unsigned level, uint64_t address, size_t size, uint32_t site)
{
    uint64_t granule = UINT64_C(1) << heap_granule_shift(level, table.smallest_shift);
    STORE(*entry_of(level, address), heap_entry(size, address & (granule - 1), site));
    STORE(*mark, level + 1);
}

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

/* The commonest case of enter_block is inline. */
INLINE void enter_quickly(void *block, size_t size, uint32_t site)
{
    uint8_t *mark = mark_of(block);
    if (LIKELY(size < SMALL_BLOCK_BYTES && mark && !LOAD(*mark)))
        write_entry(mark, 0, (uintptr_t)block, size, site);
    else
        enter_block(block, size, site);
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
    uint64_t pc = without_tag((uintptr_t)__builtin_return_address(0));
    const uint64_t *stack = __builtin_dwarf_cfa(), *frame = __builtin_frame_address(0);
    if (!block)
        return NULL;
    if (alignment < MALLOC_ALIGNMENT)
        alignment = MALLOC_ALIGNMENT;
    uint32_t site = site_by_shortcut(pc, stack, size, alignment);
    if (site)
        enter_quickly(block, size, site);
    else
        enter_call(&(struct call){pc, frame[0], stack, size, alignment}, block);
    return block;
}

INLINE void *track(void *block, size_t size)
{
    return track_aligned(block, size, MALLOC_ALIGNMENT);
}
