/* What one access does to its core's caches, and to the other cores' copies of the line. */
#include "cores.h"

#define EVENT(kind) (UINT32_C(1) << COUNT_##kind)
#define EACH_OTHER_HOLDER(other, core, word)                                                       \
    for (uint64_t bits = (word)&HOLDERS; bits; bits &= bits - 1)                                   \
        for (struct core *other = LOAD_ACQUIRE(cores_by_bit[__builtin_ctzll(bits)]); other;        \
             other = other->next_with_bit)                                                         \
            if (other != (core))

INLINE uint64_t *set_of(const struct cache *cache, uint64_t line)
{
    bool is_power_of_two = !(cache->sets & (cache->sets - 1));
    uint64_t set = LIKELY(is_power_of_two) ? line & (cache->sets - 1) : line % cache->sets;
    return cache->entries + set * cache->ways;
}

/* Makes the entry the most recent of its set, and returns whether it was there in that version. */
INLINE bool use_entry(uint64_t *set, unsigned ways, uint64_t entry)
{
    uint64_t moved = entry;
    for (uint64_t *place = set; place < set + ways; place++) {
        uint64_t found = LOAD(*place);
        STORE(*place, moved);
        if (!((found ^ entry) << (64 - LINE_BITS)))
            return found == entry;
        moved = found;
    }
    return false;
}

INLINE uint64_t entry_for(uint64_t line, uint64_t word) { return (word & ~LINE_MASK) | line; }

static uint64_t *find_entry(const struct cache *cache, uint64_t entry)
{
    uint64_t *set = set_of(cache, entry & LINE_MASK);
    for (uint64_t *place = set; place < set + cache->ways; place++)
        if (LOAD(*place) == entry)
            return place;
    return NULL;
}

static void replace_entry(const struct cache *cache, uint64_t old, uint64_t new)
{
    uint64_t *place = find_entry(cache, old);
    if (place)
        STORE(*place, new);
}

static bool has_other_holder(const struct core *core, uint64_t line, uint64_t word)
{
    uint64_t entry = entry_for(line, word);
    EACH_OTHER_HOLDER (other, core, word)
        if (find_entry(&other->l2, entry) || find_entry(&other->l1, entry))
            return true;
    return false;
}

static bool may_have_other_holder(const struct core *core, uint64_t word)
{
    EACH_OTHER_HOLDER (other, core, word)
        return true;
    return false;
}

static void revoke(uint64_t *permit, uint64_t line)
{
    if (LOAD(*permit) == -(line << PERMIT_SHIFT))
        STORE(*permit, 0);
}

static void revoke_others(const struct core *core, uint64_t line, uint64_t word, bool reads_too)
{
    EACH_OTHER_HOLDER (other, core, word) {
        struct permits *permits = LOAD(other->permits);
        revoke(&permits->writes[line & core->permit_mask], line);
        if (reads_too)
            revoke(&permits->reads[line & core->permit_mask], line);
    }
}

/* What the other cores have of a line when this one asks for it. */
enum elsewhere { NOWHERE, SHARED, EXCLUSIVE, MODIFIED };

static enum elsewhere look_elsewhere(const struct core *core, uint64_t line, uint64_t word,
                                     unsigned op)
{
    if (!may_have_other_holder(core, word))
        return NOWHERE;
    /* Looking into another core is slow. A load of a shared line takes nothing from one, and
     * without an L2 no event depends on the answer. */
    bool is_exclusive = word & IS_EXCLUSIVE;
    if (!(ledger->settings.parts & MODELS_L2) || (!is_exclusive && !(op & WRITES)))
        return SHARED;
    if (!has_other_holder(core, line, word))
        return NOWHERE;
    if (!is_exclusive)
        return SHARED;
    return word & IS_MODIFIED ? MODIFIED : EXCLUSIVE;
}

static uint64_t word_after(const struct core *core, uint64_t word, enum elsewhere elsewhere,
                           unsigned op)
{
    if (!(op & WRITES) && elsewhere != NOWHERE)
        return (word & ~(IS_EXCLUSIVE | IS_MODIFIED)) | core->holder_bit;
    uint64_t after = word & (~LINE_MASK | IS_CONTENDED);
    if (may_have_other_holder(core, word))
        after = (after + NEXT_VERSION) | IS_CONTENDED;
    return after | core->holder_bit | IS_EXCLUSIVE | (op & WRITES ? IS_MODIFIED : 0);
}

static uint32_t coherence_events(bool is_held, uint64_t word, enum elsewhere elsewhere, unsigned op)
{
    uint32_t events = 0;
    if (elsewhere >= EXCLUSIVE)
        events |= EVENT(TRANSFERS) | EVENT(SNOOPS);
    if (elsewhere == MODIFIED && op & READS)
        events |= EVENT(LOADS_OF_MODIFIED);
    if (!(op & WRITES) || (is_held && word & IS_EXCLUSIVE))
        return events;
    events |= EVENT(OWNERSHIP_REQUESTS);
    if (is_held)
        events |= EVENT(UPGRADES);
    if (elsewhere != MODIFIED)
        events |= EVENT(CLEAN_REQUESTS);
    if (elsewhere != NOWHERE)
        events |= EVENT(INVALIDATIONS) | EVENT(SNOOPS);
    return events;
}

/* Gets the line for the core, whose caches have its entry as of the word `*seen`. Stores the line's
 * new word there, and returns the events. */
NOINLINE static uint32_t request_line(struct core *core, uint64_t line, uint64_t *place,
                                      uint64_t *seen, bool is_held, unsigned op)
{
    uint64_t word = *seen, entry = entry_for(line, word), after;
    enum elsewhere elsewhere;
    do {
        is_held &= entry_for(line, word) == entry;
        elsewhere = look_elsewhere(core, line, word, op);
        after = word_after(core, word, elsewhere, op);
    } while (after != word && !COMPARE_AND_SWAP(*place, word, after));
    if ((word | after) & IS_EXCLUSIVE)
        revoke_others(core, line, word, after & IS_EXCLUSIVE);
    if (entry_for(line, after) != entry) {
        replace_entry(&core->l1, entry, entry_for(line, after));
        replace_entry(&core->l2, entry, entry_for(line, after));
    }
    *seen = after;
    return coherence_events(is_held, word, elsewhere, op);
}

/* Only the most recent line of a set has permits, since a hit there changes no order. */
INLINE void grant_permits(struct core *core, uint64_t line, uint64_t *place, uint64_t word)
{
    uint64_t permit = -(line << PERMIT_SHIFT), index = line & core->permit_mask;
    uint64_t *read = &core->permits->reads[index], *write = &core->permits->writes[index];
    STORE(*read, permit);
    STORE(*write, word & IS_MODIFIED ? permit : 0);
    /* If another core is taking the line, either that finds the permits, or this finds its word. A
     * fence for every line would slow each sweep over an array. So a line's first loss may pass
     * a permit by, until the feed next clears them. */
    if (UNLIKELY(word & IS_CONTENDED))
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    SIGNAL_FENCE();
    if (UNLIKELY(LOAD(*place) != word)) {
        STORE(*read, 0);
        STORE(*write, 0);
    }
}

/* A line that is still in L1 is taken to have its page in a TLB of the first level. */
INLINE bool is_in_tlb(struct core *core, uint64_t line)
{
    uint64_t page = line / (MIN_PAGE_BYTES / MODEL_LINE_BYTES);
    return use_entry(core->tlb.entries + page % TLB_SETS * TLB_WAYS, TLB_WAYS, page);
}

/* Returns whether a load that has missed could leave the line's word as it is. */
INLINE bool is_known_as_reader(const struct core *core, uint64_t word)
{
    return word & core->holder_bit && !(word & IS_EXCLUSIVE);
}

uint32_t access_caches(struct core *core, uint64_t address, unsigned op)
{
    uint64_t line = without_tag(address) >> PERMIT_SHIFT;
    uint64_t *leaf = LOAD_ACQUIRE(directory[line >> DIRECTORY_LEAF_BITS]);
    if (UNLIKELY(!leaf) && !(leaf = add_directory_leaf(line)))
        return 0;
    uint64_t *place = &leaf[line % (1 << DIRECTORY_LEAF_BITS)];
    uint64_t word = LOAD(*place), entry = entry_for(line, word);

    uint64_t *set = set_of(&core->l1, line), latest = LOAD(*set) & core->permit_mask;
    if (UNLIKELY(latest != (line & core->permit_mask))) {
        STORE(core->permits->reads[latest], 0);
        STORE(core->permits->writes[latest], 0);
    }
    uint32_t events = 0;
    bool is_held = use_entry(set, core->l1.ways, entry);
    if (!is_held) {
        unsigned parts = LOAD(ledger->settings.parts);
        events = op & READS ? EVENT(L1_LOAD_MISSES) : EVENT(L1_STORE_MISSES);
        if (parts & MODELS_TLB && !is_in_tlb(core, line))
            events |= EVENT(TLB_MISSES);
        if (parts & MODELS_L2) {
            is_held = use_entry(set_of(&core->l2, line), core->l2.ways, entry);
            if (!is_held)
                events |= op & READS ? EVENT(L2_LOAD_MISSES) : EVENT(L2_STORE_MISSES);
        }
    }
    bool is_enough =
        op & WRITES ? is_held && word & IS_MODIFIED : is_held || is_known_as_reader(core, word);
    if (!is_enough)
        events |= request_line(core, line, place, &word, is_held, op);
    grant_permits(core, line, place, word);
    return events;
}
