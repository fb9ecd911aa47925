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

enum { REGION_SLOTS = 2 * HEAP_MAX_REGIONS, SMALL_BLOCK = 1 << 8 };
/* glibc's blocks are at least 32 bytes apart; other allocators pack them 8 apart. */
enum { GLIBC_SHIFT = 5, PACKED_SHIFT = 3 };

#pragma GCC visibility push(hidden)
extern struct heap_table table;
extern uint64_t region_slots[REGION_SLOTS];
/* The start of the operator new that ours forwards to. Its call to malloc needs no entry. */
extern uintptr_t wrapped_new;

void *track_slowly(void *block, size_t size, void *const *frame, void *stack);
void forget_slowly(void *block);
#pragma GCC visibility pop

INLINE uint64_t site_key(void *caller, size_t size)
{
    return (uintptr_t)caller | (uint64_t)(63 - __builtin_clzl(size | 1)) << 56;
}

INLINE uint32_t site_home(uint64_t key) { return key * UINT64_C(0x9e3779b97f4a7c15) >> 50; }

INLINE unsigned level_of(size_t size)
{
    return (size >= SMALL_BLOCK) + (size >= 1 << 14) + (size >= 1 << 20);
}

INLINE uint64_t *entry_in(uint64_t region, unsigned level, uint64_t address)
{
    unsigned shift = heap_granule_shift(level, table.smallest_shift);
    return (uint64_t *)heap_region_leaf(region) + heap_entry_index(level, shift, address);
}

/* The same for the commonest case, with the shift a constant. */
INLINE uint64_t *small_glibc_entry(uint64_t region, uint64_t address)
{
    return (uint64_t *)heap_region_leaf(region) + heap_entry_index(0, GLIBC_SHIFT, address);
}

INLINE uint64_t offset_in_granule(unsigned level, uint64_t address)
{
    return address & ((UINT64_C(1) << heap_granule_shift(level, table.smallest_shift)) - 1);
}

INLINE void enter(uint64_t region, unsigned level, uint64_t address, size_t size, uint32_t origin)
{
    STORE(*entry_in(region, level, address),
          heap_entry(size, offset_in_granule(level, address), origin));
}

/* The region's word if it lies in its first-choice slot, else 0. */
INLINE uint64_t region_at_home(uint64_t address)
{
    uint64_t number = address >> HEAP_REGION_SHIFT;
    uint64_t word = LOAD(region_slots[number % REGION_SLOTS]);
    return LIKELY(heap_region_number(word) == number) ? word : 0;
}

INLINE int remove_at(uint64_t region, unsigned level, uint64_t address)
{
    uint64_t *place = entry_in(region, level, address);
    uint64_t entry = LOAD(*place);
    if (!entry || heap_entry_offset(entry) != offset_in_granule(level, address))
        return 0;
    STORE(*place, 0);
    return 1;
}

/* Must be inlined into the exported function, whose caller it records. Returns `block`. */
INLINE void *track(void *block, size_t size)
{
    uint64_t address = (uintptr_t)block;
    uint64_t key = site_key(__builtin_return_address(0), size);
    uint32_t site = site_home(key);
    uint64_t region = region_at_home(address);
    if (LIKELY(LOAD(table.sites[site].key) == key &&
               LOAD(table.sites[site].snapshots_taken) >= HEAP_SNAPSHOTS_PER_SITE && region &&
               block)) {
        if (LIKELY(size < SMALL_BLOCK && table.smallest_shift == GLIBC_SHIFT)) {
            STORE(*small_glibc_entry(region, address),
                  heap_entry(size, address % (1 << GLIBC_SHIFT), site));
            return block;
        }
        if (size < HEAP_HUGE_SIZE) {
            enter(region, level_of(size), address, size, site);
            return block;
        }
    }
    block = track_slowly(block, size, __builtin_frame_address(0), __builtin_dwarf_cfa());
    __asm__ volatile("" ::: "memory"); /* no tail call: the callee reads this frame */
    return block;
}

/* Call before the block is freed: afterwards another thread may own the address. */
INLINE void forget(void *block)
{
    uint64_t address = (uintptr_t)block;
    uint64_t region = region_at_home(address);
    /* Loading the entry would often miss the cache. glibc keeps the chunk's size in the word before
     * the block, which its free reads anyway, and that tells the level. */
    if (LIKELY(region && table.smallest_shift == GLIBC_SHIFT && block &&
               ((size_t *)block)[-1] < SMALL_BLOCK)) {
        STORE(*small_glibc_entry(region, address), 0);
        return;
    }
    if (LIKELY(region && (remove_at(region, 0, address) || remove_at(region, 1, address))))
        return;
    if (block)
        forget_slowly(block);
}

#endif
