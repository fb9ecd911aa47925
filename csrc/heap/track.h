/* Entering and removing blocks. The common case is inline: a few loads and one store.
 * There is no thread-local storage here, because that would lengthen each thread's DTV, which
 * lives on the heap, and so move the program's blocks. */
#ifndef HWC_HEAP_TRACK_H
#define HWC_HEAP_TRACK_H

#include <stddef.h>

#include "table.h"

#define EXPORT __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

enum { REGION_NUMBERS = 1 << (48 - HEAP_REGION_SHIFT), SMALL_BLOCK = 1 << 8 };
/* glibc's blocks are at least 32 bytes apart; other allocators pack them 8 apart. */
enum { GLIBC_SHIFT = 5, PACKED_SHIFT = 3 };

#pragma GCC visibility push(hidden)
extern struct heap_table table;
/* Shortcuts for the commonest case: a small block from glibc, for a site that has its snapshots.
 * The first gives, by region, where the entry for address 0 would lie if the leaf reached back. */
extern uintptr_t small_entries[REGION_NUMBERS];
extern uint64_t settled_keys[HEAP_SITES];
/* The start of the operator new that ours forwards to. Its call to malloc needs no entry. */
extern uintptr_t wrapped_new;

/* Whether the exact model must hear of each block that is freed. */
extern int tells_model;
void find_model(void);
void tell_model(enum heap_message message, const void *address, size_t size);

void start_tracking(unsigned smallest_shift);
void *track_slowly(void *block, size_t size, void *const *frame, void *stack);
void forget_slowly(void *block);
#pragma GCC visibility pop

INLINE uint64_t site_key(void *caller, size_t size)
{
    return (uintptr_t)caller | (uint64_t)(63 - __builtin_clzl(size | 1)) << 56;
}

INLINE uint32_t site_home(uint64_t key) { return key * UINT64_C(0x9e3779b97f4a7c15) >> 50; }

INLINE uint64_t *small_entries_of(uint64_t address)
{
    return (uint64_t *)LOAD(small_entries[(address >> HEAP_REGION_SHIFT) % REGION_NUMBERS]);
}

/* Must be inlined into the exported function, whose caller it records. Returns `block`. */
INLINE void *track(void *block, size_t size)
{
    uint64_t address = (uintptr_t)block, *entries = small_entries_of(address);
    uint64_t key = site_key(__builtin_return_address(0), size);
    uint32_t site = site_home(key);
    if (LIKELY(size < SMALL_BLOCK && entries && LOAD(settled_keys[site]) == key)) {
        STORE(entries[address >> GLIBC_SHIFT], heap_entry(size, address % (1 << GLIBC_SHIFT), site));
        return block;
    }
    block = track_slowly(block, size, __builtin_frame_address(0), __builtin_dwarf_cfa());
    __asm__ volatile("" ::: "memory"); /* no tail call: the callee reads this frame */
    return block;
}

/* Call before the block is freed: afterwards another thread may own the address. True if that is
 * done; otherwise call forget_slowly.
 * Loading the entry would often miss the cache. glibc keeps the chunk's size in the word before the
 * block, which its free reads anyway, and that tells the level. */
INLINE int forget_quickly(void *block)
{
    uint64_t address = (uintptr_t)block, *entries = small_entries_of(address);
    if (!LIKELY(block && entries && ((size_t *)block)[-1] < SMALL_BLOCK))
        return !block;
    STORE(entries[address >> GLIBC_SHIFT], 0);
    return 1;
}

INLINE void forget(void *block)
{
    if (!forget_quickly(block))
        forget_slowly(block);
}

#endif
