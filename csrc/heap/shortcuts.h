/* Knowing a busy site again without a search of the tree, and skipping it if its blocks die young.
 *
 * A key stands for one caller, one thread and one stack pointer, and is stored only if that window
 * of the stack stays readable. So once a key has matched, any slot is safe to read, and threads may
 * overwrite each other's shortcuts without a lock. */
#pragma once
#include "churn.h"
#include "stack_bounds.h"

enum { SHORTCUT_BITS = 14, SLOTS_PER_GROUP = 4 };
/* What site_by_shortcut returns in place of a site. */
enum { UNKNOWN_SITE = 0, SKIPPED_SITE = HEAP_SITES };

/* It holds the path that calls with this key had when last reviewed. If they have several, as the
 * calls of a wrapper do, it is a fork: the word in its first slot leads on to another key. */
struct shortcut {
    uint64_t key;
    uint64_t hash; /* of the site and the words in the slots, so that a mixture fits no call */
    uint64_t
        sum; /* of the first three groups. It is quicker, and a false match only loses a name. */
    uint32_t least_skipped_size, skipped_size_count;
    uint32_t site;
    bool is_fork;
    uint8_t calls_since_review;
    uint8_t slot_count; /* the last slot is repeated to fill its group */
    uint8_t slots[MAX_SITE_DEPTH];
} ALIGNED(64);
_Static_assert(MAX_SITE_DEPTH % SLOTS_PER_GROUP == 0, "the last group fits");

#pragma GCC visibility push(hidden)
extern struct shortcut shortcuts[1 << SHORTCUT_BITS];

/* Enters the block under the call's site, unless that is being skipped. */
void enter_call(const struct call *call, void *block);
#pragma GCC visibility pop

INLINE uint64_t first_key(uint64_t pc, const uint64_t *stack, size_t alignment)
{
    uint64_t key = pc + ((uintptr_t)stack << 16) + thread_id();
    return (key + ((uint64_t)(alignment / (2 * MALLOC_ALIGNMENT)) << 40)) * HASH_MULTIPLIER;
}

INLINE uint64_t key_after_fork(const struct shortcut *fork, uint64_t key, const uint64_t *stack)
{
    return (key + stack[fork->slots[0]]) * HASH_MULTIPLIER;
}

INLINE struct shortcut *shortcut_of(uint64_t key)
{
    struct shortcut *shortcut = &shortcuts[key >> (64 - SHORTCUT_BITS)];
    __asm__("" : "+r"(shortcut)); /* or the compiler works it out anew for each field */
    return shortcut;
}

INLINE uint64_t hash_of_path(const struct shortcut *shortcut, uint32_t site, const uint64_t *stack)
{
    uint64_t hash = site;
    for (size_t left = LOAD(shortcut->slot_count); left; left -= SLOTS_PER_GROUP) {
        const uint8_t *group = shortcut->slots + left - SLOTS_PER_GROUP;
        hash = hash * HASH_MULTIPLIER + stack[group[0]];
        hash = hash * HASH_MULTIPLIER + stack[group[1]];
        hash = hash * HASH_MULTIPLIER + stack[group[2]];
        hash = hash * HASH_MULTIPLIER + stack[group[3]];
    }
    return hash;
}

INLINE uint64_t sum_of_group(const uint8_t *group, const uint64_t *stack)
{
    return stack[group[0]] + stack[group[1]] + stack[group[2]] + stack[group[3]];
}

INLINE uint64_t sum_of_path(const struct shortcut *shortcut, const uint64_t *stack)
{
    unsigned count = shortcut->slot_count;
    if (UNLIKELY(!count))
        return 0;
    uint64_t sum = sum_of_group(shortcut->slots, stack);
    if (count > SLOTS_PER_GROUP)
        sum += sum_of_group(shortcut->slots + SLOTS_PER_GROUP, stack);
    if (count > 2 * SLOTS_PER_GROUP)
        sum += sum_of_group(shortcut->slots + 2 * SLOTS_PER_GROUP, stack);
    return sum;
}

/* Must be inlined into the exported function, whose caller it looks at. */
INLINE uint32_t site_by_shortcut(size_t size, size_t alignment)
{
    const uint64_t *stack = __builtin_dwarf_cfa();
    uint64_t key = first_key((uintptr_t)__builtin_return_address(0), stack, alignment);
    struct shortcut *shortcut;
    for (;; key = key_after_fork(shortcut, key, stack)) {
        shortcut = shortcut_of(key);
        if (UNLIKELY(shortcut->key != key))
            return UNKNOWN_SITE;
        if (LIKELY(!shortcut->is_fork))
            break;
    }
    if (size - shortcut->least_skipped_size < shortcut->skipped_size_count)
        return LIKELY(sum_of_path(shortcut, stack) == shortcut->sum) ? SKIPPED_SITE : UNKNOWN_SITE;
    uint32_t site = LOAD(shortcut->site);
    if (UNLIKELY(hash_of_path(shortcut, site, stack) != shortcut->hash))
        return UNKNOWN_SITE;
    if (UNLIKELY(shortcut->calls_since_review >= CALLS_PER_REVIEW - 1))
        return UNKNOWN_SITE;
    shortcut->calls_since_review++;
    if (site >= HEAP_SITES)
        __builtin_unreachable();
    return site;
}
