/* Knowing a busy site again without a search of the tree, and skipping it if its blocks die young.
 * A shortcut is for one caller and one stack pointer. So it belongs to one thread, and its slots
 * lie in a stack that has been read before. */
#pragma once
#include "churn.h"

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

/* The site that calls with this key had when last reviewed. */
struct shortcut {
    uint64_t key;
    uint64_t hash; /* of the site and the words in the slots, so that a mixture fits no call */
    uint32_t site, slot_count, calls_since_review;
    uint8_t slots[MAX_SITE_DEPTH];
} ALIGNED(64);

#pragma GCC visibility push(hidden)
extern struct shortcut shortcuts[1 << SHORTCUT_BITS];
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

INLINE uint64_t sum_of_group(const uint8_t *slots, const uint64_t *stack)
{
    return stack[slots[0]] + stack[slots[1]] + stack[slots[2]] + stack[slots[3]];
}

/* The skip must have some slots. */
INLINE uint64_t sum_of_slots(const struct skip *skip, const uint64_t *stack)
{
    uint64_t sum = sum_of_group(skip->slots, stack);
    if (skip->slot_count > SLOTS_PER_GROUP)
        sum += sum_of_group(skip->slots + SLOTS_PER_GROUP, stack);
    if (skip->slot_count > 2 * SLOTS_PER_GROUP)
        sum += sum_of_group(skip->slots + 2 * SLOTS_PER_GROUP, stack);
    return sum;
}

INLINE bool skip_fits(const struct skip *skip, const uint64_t *stack, size_t size)
{
    return LIKELY(size - skip->least_size <= skip->size_spread) &&
           (!skip->slot_count || LIKELY(sum_of_slots(skip, stack) == skip->sum));
}

INLINE uint64_t hash_of_slots(const struct shortcut *shortcut, uint32_t site, const uint64_t *stack,
                              size_t alignment)
{
    uint64_t hash = (site + ((uint64_t)alignment << 32)) * HASH_MULTIPLIER;
    for (size_t at = shortcut->slot_count; at--;)
        hash = (hash + stack[shortcut->slots[at]]) * HASH_MULTIPLIER;
    return hash;
}

/* Returns the call's site, or 0 if the call must go to enter_call. */
INLINE uint32_t site_by_shortcut(uint64_t pc, const uint64_t *stack, size_t alignment)
{
    uint64_t key = shortcut_key(pc, stack);
    struct shortcut *shortcut = &shortcuts[shortcut_index(key)];
    uint32_t site = LOAD(shortcut->site);
    if (shortcut->key != key || shortcut->calls_since_review + 1 >= CALLS_PER_REVIEW ||

        hash_of_slots(shortcut, site, stack, alignment) != shortcut->hash)
        return 0;
    shortcut->calls_since_review++;
    return site;
}

/* One function may call a wrapper in several places, all with the same key. The first return
 * address tells those apart. `first` must have the key, and some slots. */
INLINE struct skip *second_skip(const struct skip *first, uint64_t key, const uint64_t *stack)
{
    return &skips[shortcut_index(key + stack[first->slots[0]])];
}

/* Must be inlined into the exported function, whose caller it looks at. */
INLINE bool is_skipped(size_t size)
{
    const uint64_t *stack = __builtin_dwarf_cfa();
    uint64_t key = shortcut_key((uintptr_t)__builtin_return_address(0), stack);
    const struct skip *skip = &skips[shortcut_index(key)];
    __asm__("" : "+r"(skip)); /* or the compiler works it out anew for each field */
    if (UNLIKELY(skip->key != key))
        return false;
    if (LIKELY(skip_fits(skip, stack, size)))
        return true;
    __asm__("" ::: "memory"); /* to keep what was loaded above would cost that path a register */
    if (!skip->slot_count)
        return false;
    skip = second_skip(skip, key, stack);
    __asm__("" : "+r"(skip));
    return skip->key == key && skip_fits(skip, stack, size);
}
