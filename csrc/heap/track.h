/* Entering and removing blocks.
 * There is no thread-local storage here, because that would lengthen each thread's DTV, which
 * lives on the heap, and so move the program's blocks. */
#pragma once
#include "shortcuts.h"

enum { REGION_NUMBERS = 1 << (ADDRESS_BITS - HEAP_REGION_SHIFT) };
enum { SMALL_BLOCK_BYTES = 1 << 8 }; /* the first level holds the blocks below this size */
/* A block's mark is one more than its level, or HUGE_MARK. PROBE_MARK may be added to it. */
enum { SMALL_MARK = 1, HUGE_MARK = HEAP_LEVELS + 1, PROBE_MARK = 0x80 };

#pragma GCC visibility push(hidden)
/* For each region that has a leaf, a byte for each of its smallest granules. It is 0 unless a block
 * that was entered starts there. Unlike the entries, these are dense enough to stay in the cache.
 */
extern uint8_t *region_marks[REGION_NUMBERS];
/* How far the first level's entries lie behind a region's marks, in bytes. */
extern size_t small_entries_offset;
/* The start of the operator new that ours forwards to. Its call to malloc needs no entry. */
extern uintptr_t wrapped_new;

/* Whether the exact model must hear of each block that is freed. */
extern int tells_model;
void find_model(void);
void tell_model(enum heap_message message, const void *address, size_t size);

bool same_library(void *first, void *second);

void start_tracking(unsigned smallest_shift);
void enter_block(void *block, size_t size, uint32_t site);
void forget_entered(void *block);
/* Removes the entry, if any, of a block that is about to be entered anew. */
void drop_entry(void *block);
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

/* The first level's entries are in the order of the marks. */
INLINE uint32_t *small_entry_of(const uint8_t *mark, uint64_t address)
{
    uint64_t granule = (address & HEAP_REGION_MASK) >> table.smallest_shift;
    return (uint32_t *)(mark - granule + small_entries_offset) + granule;
}

/* The commonest cases of enter_block and forget_entered are inline. The block must not be
 * entered yet: to load its mark first would make a new page of marks fault twice. */
INLINE void enter_quickly(void *block, size_t size, uint32_t site)
{
    uint8_t *mark = mark_of(block);
    if (UNLIKELY(size >= SMALL_BLOCK_BYTES || !mark)) {
        enter_block(block, size, site);
        return;
    }
    uint64_t address = (uintptr_t)block, offset = address & ((1u << table.smallest_shift) - 1);
    STORE(*small_entry_of(mark, address), heap_small_entry(size, offset, site));
    STORE(*mark, SMALL_MARK);
}

/* Returns false if it must be left to forget_entered. */
INLINE bool forget_quickly(void *block)
{
    uint8_t *mark = mark_of(block), kind = mark ? LOAD(*mark) : 0;
    if (LIKELY(!kind))
        return true;
    if (kind != SMALL_MARK || tells_model)
        return false;
    STORE(*small_entry_of(mark, (uintptr_t)block), 0);
    STORE(*mark, 0);
    return true;
}

/* Call it before the block is freed, since afterwards another thread may own the address. */
INLINE void forget(void *block)
{
    if (!forget_quickly(block))
        forget_entered(block);
}

/* Returns `block`, which may be NULL. */
INLINE void *enter_at_site(void *block, size_t size, uint32_t site)
{
    if (LIKELY(block))
        enter_quickly(block, size, site);
    return block;
}

/* Must be inlined into the function that the program called, whose caller it records. `site` is
 * from site_by_shortcut. The frame record starts with the caller's frame pointer. Returns `block`.
 */
INLINE void *track(void *block, size_t size, size_t alignment, uint32_t site)
{
    if (!block || site == SKIPPED_SITE)
        return block;
    if (LIKELY(site != UNKNOWN_SITE))
        return enter_at_site(block, size, site);
    const uint64_t *frame = __builtin_frame_address(0);
    struct call call = {.pc = (uintptr_t)__builtin_return_address(0),
                        .fp = frame[0],
                        .stack = __builtin_dwarf_cfa(),
                        .size = size,
                        .alignment = alignment < MALLOC_ALIGNMENT ? MALLOC_ALIGNMENT : alignment};
    enter_call(&call, block);
    return block;
}

/* The same, for the functions that are too seldom called to need a path without a frame. */
INLINE void *look_up_and_track(void *block, size_t size, size_t alignment)
{
    return track(block, size, alignment, site_by_shortcut(size, alignment));
}
