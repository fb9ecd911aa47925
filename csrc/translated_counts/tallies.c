/* From how often each block has run to the counts of its instructions. */
#define _GNU_SOURCE
#include <sys/param.h>

#include "../common/sampling_period.h"
#include "counts_feed.h"

static const struct block_mix *mix_of(const struct stop *stop)
{
    return (const struct block_mix *)((const char *)stop + stop->displacement);
}

static void add_to_places(struct mix_tally *tally, uint64_t runs, uint32_t not_taken)
{
    const struct block_mix *mix = mix_of(tally->stop);
    for (size_t index = 0; index < mix->instruction_count; index++)
        tally->instructions[index].runs += runs;
    if (not_taken && !tally->branch_events &&
        (tally->branch_events = take_records(TABLE_EVENTS, 1))) {
        const struct counted_instruction *last = &tally->instructions[mix->instruction_count - 1];
        tally->branch_events->ip = last->ip;
        tally->branch_events->mapping = last->mapping;
    }
    if (tally->branch_events)
        tally->branch_events->counts[COUNT_BRANCHES_NOT_TAKEN - MIX_KINDS] += not_taken;
}

/* The caller has the guest's lock. Returns how many instructions were new. */
static uint64_t publish(struct counted_guest *own, struct mix_tally *tally)
{
    int32_t countdown = LOAD(tally->countdown);
    uint64_t runs = tally->charged - MAX(countdown, 0) - tally->published;
    uint32_t not_taken = LOAD(tally->not_taken) - tally->not_taken_published;
    tally->published += runs;
    tally->not_taken_published += not_taken;
    if (own->is_paused || !tally->stop->displacement)
        return 0;
    const struct block_mix *mix = mix_of(tally->stop);
    for (size_t kind = 0; kind < MIX_KINDS; kind++)
        own->record->counts[kind] += runs * mix->totals[kind];
    own->record->counts[COUNT_BRANCHES_NOT_TAKEN] += not_taken;
    if (tally->instructions)
        add_to_places(tally, runs, not_taken);
    return runs * mix->totals[COUNT_INSTRUCTIONS];
}

void publish_all_tallies(void)
{
    for (struct guest *guest = LOAD_ACQUIRE(guests); guest; guest = guest->next) {
        struct counted_guest *own = counted(guest);
        model_lock(&own->lock);
        for (struct mix_tally *tally = own->tallies; tally; tally = tally->next)
            publish(own, tally);
        model_unlock(&own->lock);
    }
}

void settle_tallies(struct guest *guest)
{
    struct counted_guest *own = counted(guest);
    model_lock(&own->lock);
    for (struct mix_tally *tally = own->tallies; tally; tally = tally->next) {
        publish(own, tally);
        tally->charged = tally->published;
        tally->countdown = 0;
        tally->stop = NULL;
    }
    own->tallies = own->just_begun = NULL;
    model_unlock(&own->lock);
}

/* Later threads of this guest add to the same records. */
static void add_places(struct mix_tally *tally, const struct stop *stop, const struct unit *unit)
{
    const struct block_mix *mix = mix_of(stop);
    tally->instructions = take_records(TABLE_INSTRUCTIONS, mix->instruction_count);
    for (size_t index = 0; tally->instructions && index < mix->instruction_count; index++) {
        const struct instruction_mix *each = &mix->instructions[index];
        tally->instructions[index] = (struct counted_instruction){
            .ip = stop->ip + each->offset, .mapping = unit->mapping, .mix = each->mix};
    }
}

/* Returns whether the block is one that the guest should run now. */
static bool confirm_block(struct mix_tally *tally, const struct stop *stop, struct guest *guest)
{
    struct unit *unit = unit_at(stop);
    if (unit->variant != guest->variant || !confirm_unit(unit))
        return false;
    if (stop->displacement && !tally->stamp) {
        if (begins_restartable_sequence(stop->ip, mix_of(stop))) {
            depart(DEPARTED_RESTARTABLE_SEQUENCE);
            return false;
        }
        note_new_block();
        if (ledger->keeps_places)
            add_places(tally, stop, unit);
    }
    tally->stamp = counted(guest)->stamp;
    return true;
}

/* hwcount's own work runs as the quickest variant, which also leaves the caches as they are. */
static unsigned wanted_variant(const struct counted_guest *own)
{
    unsigned parts = own->is_paused ? 0 : LOAD(ledger->settings.parts), variant = COUNTS_MIX;
    if (parts & MODELS_BRANCHES)
        variant |= COUNTS_NOT_TAKEN;
    if (parts & MODELS_L1)
        variant |= 64 - permit_bits();
    return variant;
}

static uint32_t wanted_stamp(const struct counted_guest *own)
{
    return LOAD(epoch) * VARIANTS + wanted_variant(own);
}

void feed_before_block(struct guest *guest)
{
    struct counted_guest *own = counted(guest);
    own->just_begun = NULL;
    uint32_t stamp = wanted_stamp(own);
    if (LIKELY(stamp == own->stamp))
        return;
    settle_tallies(guest);
    own->stamp = stamp;
    set_variant(guest, stamp % VARIANTS);
    bool needs_core = guest->variant & PERMIT_SHIFT_BITS;
    if (needs_core && !own->core && !(own->core = begin_core(permits_of(guest))))
        depart(DEPARTED_NO_MEMORY);
}

bool feed_count_block(struct stop *stop, struct guest *guest)
{
    struct counted_guest *own = counted(guest);
    struct mix_tally *tally = tally_of(stop, guest);
    if (own->stamp != wanted_stamp(own))
        return false;
    if (tally->stamp != own->stamp && !confirm_block(tally, stop, guest))
        return false;

    model_lock(&own->lock);
    bool is_listed = tally->stop;
    if (!is_listed) {
        tally->stop = stop;
        tally->next = own->tallies;
        own->tallies = tally;
    }
    uint64_t instructions = is_listed ? publish(own, tally) : 0;
    /* A command may be killed at any moment, and then loses only a small part of its counts. */
    uint32_t period = sampling_period(is_command ? tally->charged : UINT64_MAX);
    tally->charged += 1 + period;
    tally->countdown = period;
    model_unlock(&own->lock);

    own->just_begun = tally;
    if (is_listed && own->core && period == sampling_period(UINT64_MAX))
        clear_permits(own->core); /* see grant_permits */
    if (!has_lingered_enough(guest, instructions))
        return true;
    feed_uncount_block(guest);
    settle_tallies(guest);
    return false;
}

void feed_uncount_block(struct guest *guest)
{
    struct counted_guest *own = counted(guest);
    if (!own->just_begun)
        return;
    model_lock(&own->lock);
    own->just_begun->charged--;
    model_unlock(&own->lock);
}
