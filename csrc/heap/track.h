/* Entering and removing blocks. The common case is inline: a few loads and one store.
 * There is no thread-local storage here, because that would lengthen each thread's DTV, which
 * lives on the heap, and so move the program's blocks. */
#pragma once
#include <stddef.h>

#include "../common/compiler.h"
#include "../common/heap_table.h"

enum { REGION_NUMBERS = 1 << (ADDRESS_BITS - HEAP_REGION_SHIFT), SMALL_BLOCK_BYTES = 1 << 8 };
enum { MALLOC_ALIGNMENT = _Alignof(max_align_t) };

#pragma GCC visibility push(hidden)
extern struct heap_table table;
/* The next two are shortcuts for the commonest case: a small block from glibc, for a site that has
 * all its snapshots. */
/* For each region, where the entry for address 0 would lie if its leaf reached back that far. */
extern uintptr_t small_entries[REGION_NUMBERS];
/* The keys of such sites, each at the index that site_hash gives. */
extern uint64_t saturated_keys[HEAP_SITES];
/* The start of the operator new that ours forwards to. Its call to malloc needs no entry. */
extern uintptr_t wrapped_new;

/* Whether the exact model must hear of each block that is freed. */
extern int tells_model;
void find_model(void);
void tell_model(enum heap_message message, const void *address, size_t size);

void start_tracking(unsigned smallest_shift);
void *track_slowly(void *block, size_t size, size_t alignment, void *const *frame, void *stack);
void forget_slowly(void *block);
#pragma GCC visibility pop

INLINE uint64_t site_key(void *caller, size_t size)
{
    uint64_t size_class = 63 - __builtin_clzl(size | 1);
    return (uintptr_t)caller | size_class << 56;
}

INLINE uint32_t site_hash(uint64_t key) { return key * HASH_MULTIPLIER >> (64 - HEAP_SITE_BITS); }

INLINE uint64_t *small_entries_of(uint64_t address)
{
    return (uint64_t *)LOAD(small_entries[(address >> HEAP_REGION_SHIFT) % REGION_NUMBERS]);
}

/* Must be inlined into the exported function, whose caller it records. Returns `block`. */
INLINE void *track_aligned(void *block, size_t size, size_t alignment)
{
    uint64_t address = (uintptr_t)block, *entries = small_entries_of(address);
    uint64_t key = site_key(__builtin_return_address(0), size);
    uint32_t site = site_hash(key);
    if (LIKELY(size < SMALL_BLOCK_BYTES && entries && LOAD(saturated_keys[site]) == key)) {
        STORE(entries[address >> GLIBC_SHIFT],
              heap_entry(size, address % (1 << GLIBC_SHIFT), site));
        return block;
    }
    block = track_slowly(block, size, alignment, __builtin_frame_address(0), __builtin_dwarf_cfa());
    __asm__ volatile("" ::: "memory"); /* no tail call: the callee reads this frame */
    return block;
}

INLINE void *track(void *block, size_t size)
{
    return track_aligned(block, size, MALLOC_ALIGNMENT);
}

/* Call it before the block is freed, since afterwards another thread may own the address. If it
 * returns false, call forget_slowly.
 * Loading the entry would often miss the cache. glibc keeps the chunk's size in the word before the
 * block, which its free reads anyway, and that tells the level. */
INLINE int forget_quickly(void *block)
{
    uint64_t address = (uintptr_t)block, *entries = small_entries_of(address);
    if (!LIKELY(block && entries && ((size_t *)block)[-1] < SMALL_BLOCK_BYTES))
        return !block;
    STORE(entries[address >> GLIBC_SHIFT], 0);
    return 1;
}

INLINE void forget(void *block)
{
    if (!forget_quickly(block))
        forget_slowly(block);
}
