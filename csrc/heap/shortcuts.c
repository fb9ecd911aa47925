#define _GNU_SOURCE
#include "shortcuts.h"

#include <sys/param.h>

#include "track.h"

/* Paths that agree this far may share a skip, which then also covers any third one that does. */
enum { SHARED_SKIP_DEPTH = 4 };

struct skip skips[1 << SHORTCUT_BITS];
struct shortcut shortcuts[1 << SHORTCUT_BITS];

/* Stores the site's first slots, `room` at most, and returns how many. */
static unsigned list_slots(uint32_t number, uint8_t *slots, unsigned room)
{
    const struct heap_site *site = &table.sites[number];
    unsigned count = MIN(site->depth, room);
    for (; site->depth; site = &table.sites[site->parent])
        if (site->depth <= room)
            slots[site->depth - 1] = site->slot;
    return count;
}

static void set_shortcut(struct shortcut *shortcut, uint64_t key, uint32_t site,
                         const struct call *call)
{
    /* A site that has children would also take the calls that belong to them. */
    if (LOAD(table.sites[site].next_slot) != HEAP_NO_SLOT)
        return;
    struct shortcut fresh = {.key = key, .site = site};
    fresh.slot_count = list_slots(site, fresh.slots, MAX_SITE_DEPTH);
    fresh.hash = hash_of_slots(&fresh, site, call->stack, call->alignment);
    *shortcut = fresh;
}

static void write_skip(struct skip *skip, uint32_t site, struct size_range sizes,
                       const struct call *call)
{
    struct skip fresh = {.key = shortcut_key(call->pc, call->stack),
                         .least_size = sizes.least,
                         .size_spread = sizes.most - sizes.least,
                         .site = site};
    unsigned count = list_slots(site, fresh.slots, MAX_SKIP_SLOTS);
    for (; count % SLOTS_PER_GROUP; count++)
        fresh.slots[count] = fresh.slots[count - 1];
    fresh.slot_count = count;
    fresh.sum = count ? sum_of_slots(&fresh, call->stack) : 0;
    *skip = fresh;
}

/* Makes the skip cover the site too, unless that would blur paths that are worth telling apart. */
static bool extend_skip(struct skip *skip, uint32_t site, struct size_range sizes,
                        const struct call *call)
{
    uint32_t shared = site;
    if (skip->key == shortcut_key(call->pc, call->stack)) {
        shared = common_ancestor(site, skip->site);
        bool are_recursive = table.sites[site].is_recursive && table.sites[skip->site].is_recursive;
        bool is_covered = shared == skip->site;
        if (!shared ||
            !(is_covered || are_recursive || table.sites[shared].depth >= SHARED_SKIP_DEPTH))
            return false;
        sizes.least = MIN(sizes.least, skip->least_size);
        sizes.most = MAX(sizes.most, skip->least_size + skip->size_spread);
    }
    write_skip(skip, shared, sizes, call);
    return true;
}

static void set_skip(uint64_t key, uint32_t site, const struct call *call)
{
    struct size_range sizes = skipped_sizes(site);
    struct skip *first = &skips[shortcut_index(key)];
    if (!extend_skip(first, site, sizes, call) && first->slot_count)
        extend_skip(second_skip(first, key, call->stack), site, sizes, call);
}

void enter_call(const struct call *call, void *block)
{
    uint64_t key = shortcut_key(call->pc, call->stack);
    struct shortcut *shortcut = &shortcuts[shortcut_index(key)];
    uint32_t site = find_site(call);
    bool is_skipped = is_skipped_size(site, call->size);
    if (!is_skipped)
        enter_quickly(block, call->size, site);
    if (LIKELY(++shortcut->calls_since_review < CALLS_PER_REVIEW))
        return;

    shortcut->calls_since_review = 0;
    if (!site)
        return;
    if (is_skipped) {
        set_skip(key, site, call);
        return;
    }
    set_shortcut(shortcut, key, site, call);
    if (!tells_model) /* the exact model must hear of every block */
        review_site(site, block, call->size);
}
