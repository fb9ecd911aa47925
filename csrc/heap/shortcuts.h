/* Knowing a busy site again without a search of the tree, and skipping it if its blocks die young.
 * A shortcut is for one caller and one stack pointer. So it belongs to one thread, and its slots
 * lie in a stack that has been read before. */
#pragma once
#include "sites.h"

enum { SHORTCUT_BITS = 12, SLOTS_PER_GROUP = 4, MAX_SKIP_SLOTS = 3 * SLOTS_PER_GROUP };

/* The calls whose blocks are not entered. Fields that two threads wrote at once can only make a
 * block go without a name. */
struct skip {
    uint64_t key;
    uint64_t sum; /* of the words in the slots */
    uint64_t least_size, size_spread;
    uint32_t site, slot_count; /* the last slot is repeated to fill its group */
    uint8_t slots[MAX_SKIP_SLOTS];
} ALIGNED(64);

#pragma GCC visibility push(hidden)
extern struct skip skips[1 << SHORTCUT_BITS];

/* Enters the block under the call's site, unless that is being skipped. */
void enter_call(const struct call *call, void *block);
#pragma GCC visibility pop

INLINE uint64_t shortcut_key(uint64_t pc, const uint64_t *stack)
{
    return pc + ((uintptr_t)stack << 16);
}

INLINE uint32_t shortcut_index(uint64_t key)
{
    return key * HASH_MULTIPLIER >> (64 - SHORTCUT_BITS);
}

INLINE uint64_t sum_of_slots(const struct skip *skip, const uint64_t *stack)
{
    uint64_t sum = 0;
    for (size_t at = skip->slot_count; at; at -= SLOTS_PER_GROUP)
        sum += stack[skip->slots[at - 1]] + stack[skip->slots[at - 2]] +
               stack[skip->slots[at - 3]] + stack[skip->slots[at - 4]];
    return sum;
}

INLINE bool skip_fits(const struct skip *skip, uint64_t key, const uint64_t *stack, size_t size)
{
    return LIKELY(skip->key == key) && LIKELY(size - skip->least_size <= skip->size_spread) &&
           (!skip->slot_count || LIKELY(sum_of_slots(skip, stack) == skip->sum));
}

/* Must be inlined into the exported function, whose caller it looks at. */
INLINE bool is_skipped(size_t size)
{
    const uint64_t *stack = __builtin_dwarf_cfa();
    uint64_t key = shortcut_key((uintptr_t)__builtin_return_address(0), stack);
    return skip_fits(&skips[shortcut_index(key)], key, stack, size);
}
