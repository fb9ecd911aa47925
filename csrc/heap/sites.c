/* The tree of sites, which heap_table.h describes. A new branch is filled in before it is linked,
 * so there is no lock. If two threads make the same branch, each uses its own for that one call. */
#define _GNU_SOURCE
#include "sites.h"

#include <errno.h>

#include "stack_bounds.h"

enum {
    BRANCH_BITS = 16,
    BRANCH_PROBES = 32,
    /* So many paths through one caller are told apart in full, however many others there are. */
    ASSURED_BRANCHES = 32,
    /* So are all paths as far as this depth. */
    ASSURED_DEPTH = 3,
    /* After so many paths that come through one function twice, they all end at that function. */
    MAX_RECURSIONS = 8,
};
_Static_assert(WINDOW_WORDS <= UINT8_MAX, "a slot fits in a byte");

static uint32_t branches[1 << BRANCH_BITS]; /* the first site of each, in a hash table */
static uint32_t site_count, snapshot_count;

/* Returns the first slot from `slot` on that holds a return address, or HEAP_NO_SLOT. */
static unsigned next_return_slot(const uint64_t *stack, unsigned slot, unsigned words)
{
    for (; slot < words; slot++)
        if (is_return_address(without_tag(stack[slot])))
            return slot;
    return HEAP_NO_SLOT;
}

INLINE bool is_child(uint32_t number, uint32_t parent, unsigned slot, uint64_t word)
{
    const struct heap_site *site = &table.sites[number];
    return site->word == word && site->parent == parent && site->slot == slot;
}

INLINE uint32_t *branch_place(uint32_t parent, uint64_t word, unsigned probe)
{
    uint64_t hash = (word + ((uint64_t)parent << 32)) * HASH_MULTIPLIER >> (64 - BRANCH_BITS);
    return &branches[(hash + probe) % ARRAY_LENGTH(branches)];
}

INLINE uint32_t find_branch(uint32_t parent, unsigned slot, uint64_t word)
{
    for (unsigned probe = 0; probe < BRANCH_PROBES; probe++) {
        uint32_t site = LOAD_ACQUIRE(*branch_place(parent, word, probe));
        if (!site || is_child(site, parent, slot, word))
            return site;
    }
    return 0;
}

INLINE uint32_t find_child(uint32_t parent, unsigned slot, uint64_t word)
{
    if (!table.sites[parent].ends_branch && is_child(parent + 1, parent, slot, word))
        return parent + 1;
    return find_branch(parent, slot, word);
}

static void link_branch(uint32_t number)
{
    const struct heap_site *site = &table.sites[number];
    for (unsigned probe = 0; probe < BRANCH_PROBES; probe++) {
        uint32_t found = 0;
        if (COMPARE_AND_SWAP(*branch_place(site->parent, site->word, probe), found, number) ||
            is_child(found, site->parent, site->slot, site->word))
            return;
    }
}

/* Returns the snapshot's index, or HEAP_SNAPSHOTS if there is no room. */
static uint32_t take_snapshot(const struct call *call, unsigned words)
{
    if (LOAD(snapshot_count) >= HEAP_SNAPSHOTS)
        return HEAP_SNAPSHOTS;
    uint32_t index = FETCH_INCREMENT(snapshot_count);
    if (index >= HEAP_SNAPSHOTS)
        return HEAP_SNAPSHOTS;
    struct heap_snapshot *snapshot = &table.snapshots[index];
    snapshot->pc = without_tag(call->pc);
    snapshot->sp = (uintptr_t)call->stack;
    snapshot->fp = call->fp;
    snapshot->alignment = call->alignment;
    snapshot->size = words * sizeof *call->stack;
    /* The exact source would count a call to memcpy as the program's own work. */
    for (unsigned slot = 0; slot < words; slot++)
        ((uint64_t *)snapshot->stack)[slot] = ((const volatile uint64_t *)call->stack)[slot];
    return index;
}

/* Adds the sites for the rest of the call's stack, one after another. The first has `word`, which
 * lies in `slot` unless there is no parent. Returns the last, or `parent` if there is no room. */
COLD static uint32_t add_branch(const struct call *call, uint32_t parent, unsigned slot,
                                uint64_t word)
{
    if (LOAD(site_count) >= HEAP_SITES)
        return parent;
    unsigned words = readable_words(call->stack);
    uint32_t snapshot = take_snapshot(call, words);
    const uint64_t *copy = NULL; /* what lies beyond a coroutine's stack may be unmapped soon */
    if (snapshot == HEAP_SNAPSHOTS)
        words = 0;
    else
        copy = (const uint64_t *)table.snapshots[snapshot].stack;

    unsigned depth = parent ? table.sites[parent].depth + 1 : 0, count = 0;
    uint8_t next_slots[MAX_SITE_DEPTH + 1];
    for (unsigned from = parent ? slot + 1 : 0; depth + count <= MAX_SITE_DEPTH;) {
        unsigned found = next_slots[count++] = next_return_slot(copy, from, words);
        if (found == HEAP_NO_SLOT)
            break;
        from = found + 1;
    }
    uint32_t first = 1 + __atomic_fetch_add(&site_count, count, __ATOMIC_RELAXED);
    if (first + count >= HEAP_SITES)
        return parent;

    for (unsigned index = 0; index < count; index++, depth++) {
        unsigned next = next_slots[index];
        table.sites[first + index] = (struct heap_site){
            .word = word,
            .parent = parent,
            .snapshot = snapshot,
            .slot = slot,
            .next_slot = depth < MAX_SITE_DEPTH ? next : HEAP_NO_SLOT,
            .known_words = next == HEAP_NO_SLOT ? words : next,
            .depth = depth,
            .ends_branch = index + 1 == count,
        };
        parent = first + index;
        slot = next;
        word = next == HEAP_NO_SLOT ? 0 : without_tag(copy[next]);
    }
    link_branch(first);
    return parent;
}

/* A program may have paths without end, which must leave room for those that come later.
 * `caller` is the site at depth 1 on the way to `parent`. */
INLINE bool may_branch(const struct heap_site *parent, const struct heap_site *caller)
{
    uint32_t used = LOAD(snapshot_count);
    if (used >= HEAP_SNAPSHOTS || LOAD(site_count) >= HEAP_SITES - HEAP_SITES / 8)
        return false;
    if (!parent->depth || LOAD(caller->branches) < ASSURED_BRANCHES)
        return true;
    return used < (parent->depth < ASSURED_DEPTH ? HEAP_SNAPSHOTS / 2 : HEAP_SNAPSHOTS / 4);
}

/* The paths of a recursive function are too many to keep, and slow to follow. A function is
 * recursive if one of its known callers turns up again further out. */
static void limit_recursion(uint32_t parent, uint64_t word)
{
    struct heap_site *innermost = NULL;
    for (uint32_t number = parent; number; number = table.sites[number].parent)
        if (find_child(number, LOAD(table.sites[number].next_slot), word))
            innermost = &table.sites[number];
    if (innermost && FETCH_INCREMENT(innermost->recursions) >= MAX_RECURSIONS)
        STORE(innermost->next_slot, HEAP_NO_SLOT);
}

/* The parent has no child for what is now in its next slot. Returns the call's site, or 0 if the
 * parent has been given another slot to try. */
COLD static uint32_t leave_tree(const struct call *call, uint32_t parent, unsigned slot,
                                uint64_t word, struct heap_site *caller)
{
    int saved_errno = errno;
    uint32_t site = 0;
    if (is_return_address(word)) {
        if (caller && LOAD(caller->branches) < ASSURED_BRANCHES)
            FETCH_INCREMENT(caller->branches);
        limit_recursion(parent, word);
        site = add_branch(call, parent, slot, word);
    } else { /* what it held before was left there by an earlier call */
        unsigned next = next_return_slot(call->stack, slot + 1, readable_words(call->stack));
        STORE(table.sites[parent].next_slot, next);
    }
    errno = saved_errno;
    return site;
}

COLD static uint32_t add_root(const struct call *call, uint64_t word)
{
    int saved_errno = errno;
    uint32_t site = add_branch(call, 0, HEAP_NO_SLOT, word);
    errno = saved_errno;
    return site;
}

uint32_t find_site(const struct call *call)
{
    uint64_t root_word = without_tag(call->pc) | (uint64_t)__builtin_ctzl(call->alignment) << 56;
    uint32_t number = find_branch(0, HEAP_NO_SLOT, root_word);
    if (!number)
        return add_root(call, root_word);
    unsigned words = words_in_page(call->stack);
    for (struct heap_site *caller = NULL;;) {
        struct heap_site *site = &table.sites[number];
        unsigned slot = LOAD(site->next_slot);
        if (slot == HEAP_NO_SLOT)
            return number;
        if (slot >= words && slot >= (words = words_to_match(call->stack)))
            return number;
        if (site->depth == 1)
            caller = site;
        uint64_t word = without_tag(call->stack[slot]);
        uint32_t child = find_child(number, slot, word);
        if (child)
            number = child;
        else if (!may_branch(site, caller))
            return number;
        else if ((child = leave_tree(call, number, slot, word, caller)))
            return child;
    }
}

uint32_t common_ancestor(uint32_t first, uint32_t second)
{
    while (first != second) { /* a parent's number is below its child's */
        if (first > second)
            first = table.sites[first].parent;
        else
            second = table.sites[second].parent;
    }
    return first;
}
