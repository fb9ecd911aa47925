#define _GNU_SOURCE
#include "shortcuts.h"

#include <sys/param.h>

#include "track.h"

struct shortcut shortcuts[1 << SHORTCUT_BITS];

/* Where the search for a call's shortcut ends. */
struct place {
    struct shortcut *shortcut;
    uint64_t key;
};

static bool has_slot(const struct shortcut *path, unsigned slot)
{
    for (unsigned index = 0; index < path->slot_count; index++)
        if (path->slots[index] == slot)
            return true;
    return false;
}

/* If the call's `path` is given, the search ends at any fork that is out of date for it. */
INLINE struct place find_place(const struct call *call, const struct shortcut *path)
{
    for (uint64_t key = first_key(call->pc, call->stack, call->alignment);;) {
        struct shortcut *shortcut = shortcut_of(key);
        if (shortcut->key != key || !shortcut->is_fork ||
            (path && !has_slot(path, shortcut->slots[0])))
            return (struct place){shortcut, key};
        key = key_after_fork(shortcut, key, call->stack);
    }
}

/* Returns a shortcut that lacks only its key. */
static struct shortcut describe_path(uint32_t number, const uint64_t *stack)
{
    const struct heap_site *site = &table.sites[number];
    struct shortcut path = {.site = number};
    unsigned count = site->depth, next_slot = LOAD(site->next_slot);
    if (LOAD_ACQUIRE(site->has_skipped_sizes)) {
        struct size_range sizes = skipped_sizes(number);
        path.least_skipped_size = MIN(sizes.least, UINT32_MAX);
        path.skipped_size_count = MIN(sizes.most + 1, UINT32_MAX) - path.least_skipped_size;
    } else if (next_slot != HEAP_NO_SLOT) { /* or it would take the calls of the site's children */
        path.slots[count++] = next_slot;
    }
    for (; site->depth; site = &table.sites[site->parent])
        path.slots[site->depth - 1] = site->slot;
    for (; count % SLOTS_PER_GROUP; count++)
        path.slots[count] = path.slots[count - 1];
    path.slot_count = count;
    path.hash = hash_of_path(&path, number, stack);
    path.sum = sum_of_path(&path, stack);
    return path;
}

/* Returns the slot in which the call's path leaves the one that has its place, or HEAP_NO_SLOT. */
static unsigned parting_slot(struct place place, const struct shortcut *path, const uint64_t *stack)
{
    const struct shortcut *held = place.shortcut;
    uint32_t site = LOAD(held->site);
    if (held->key != place.key || held->is_fork || hash_of_path(held, site, stack) == held->hash)
        return HEAP_NO_SLOT;
    uint32_t shared = common_ancestor(site, path->site);
    unsigned slot = shared ? LOAD(table.sites[shared].next_slot) : HEAP_NO_SLOT;
    return has_slot(path, slot) ? slot : HEAP_NO_SLOT;
}

static void set_shortcut(const struct call *call, uint32_t site)
{
    struct shortcut fresh = describe_path(site, call->stack);
    struct place place = find_place(call, &fresh);
    unsigned slot = parting_slot(place, &fresh, call->stack);
    if (slot != HEAP_NO_SLOT)
        fresh = (struct shortcut){.is_fork = true, .slots = {slot}};
    fresh.key = place.key;
    *place.shortcut = fresh;
}

void enter_call(const struct call *call, void *block)
{
    uint32_t site = find_site(call);
    bool is_skipped = is_skipped_size(site, call->size);
    if (!is_skipped)
        enter_quickly(block, call->size, site);
    struct shortcut *counted = find_place(call, NULL).shortcut;
    if (LIKELY(++counted->calls_since_review < CALLS_PER_REVIEW))
        return;

    counted->calls_since_review = 0;
    if (!site)
        return;
    if (!is_skipped && !tells_model) /* the exact model must hear of every block */
        review_site(site, block, call->size);
    if (window_stays_readable(call->stack))
        set_shortcut(call, site);
}
