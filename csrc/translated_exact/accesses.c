/* Giving the model the accesses that had no permit, and a sample of the others. */
#define _GNU_SOURCE
#include <sys/param.h>

#include "exact_feed.h"

static struct site **sites_of(const struct tally *tally) { return (struct site **)(tally + 1); }

static void publish(const struct tally *tally)
{
    int32_t countdown = LOAD(tally->countdown);
    uint64_t runs = tally->charged - MAX(countdown, 0);
    for (uint64_t index = 0; index < tally->site_count; index++)
        if (sites_of(tally)[index])
            sites_of(tally)[index]->accesses = runs;
}

void publish_tallies(struct guest *guest)
{
    for (const struct tally *tally = LOAD_ACQUIRE(exact(guest)->tallies); tally;
         tally = tally->next)
        publish(tally);
}

/* With a multiplier of 0 every check looks at the first entry, which must then permit nothing. */
static void stop_at_every_access(struct guest *guest)
{
    guest->state.permit_multiplier = 0;
    STORE(permits_of(guest)->reads[0], 0);
    STORE(permits_of(guest)->writes[0], 0);
}

void begin_sample(struct stop *stop, struct guest *guest)
{
    struct tally *tally = tally_of(stop, guest);
    if (!tally->charged++) {
        tally->site_count = stop->displacement;
        tally->next = exact(guest)->tallies;
        STORE_RELEASE(exact(guest)->tallies, tally);
    }
    publish(tally);
    exact(guest)->sample_weight = 1 + tally->period;
    tally->period = sampling_period(tally->charged);
    tally->charged += tally->period;
    tally->countdown = tally->period;
    exact(guest)->just_begun = tally;
    if (tally->site_count)
        stop_at_every_access(guest);
}

/* An access that runs into a second line fails the check in translated code even if both have
 * permits. While accesses are sampled, so does every other. */
INLINE void report(const struct stop *stop, struct guest *guest, struct site *site,
                   uint64_t address, uint64_t size)
{
    struct permits *permits = permits_of(guest);
    unsigned op = stop->operand.op;
    uint32_t weight = 1;
    if (UNLIKELY(is_permitted(permits, address, 1, op)) && size <= PERMIT_BYTES &&
        is_permitted(permits, address + size - 1, 1, op)) {
        if (guest->state.permit_multiplier)
            return;
        weight = exact(guest)->sample_weight;
    }
    model_access(exact(guest)->thread, site, address, size, op, weight);
}

static void report_part(const struct stop *stop, struct guest *guest, uint64_t address,
                        uint64_t size)
{
    struct site *site = *(struct site **)tally_of(stop, guest);
    unsigned kind = stop->operand.kind;
    if (kind == STOP_MASKED_ACCESS || kind == STOP_PACKED_ACCESS)
        return report(stop, guest, site, address, size);
    /* As in the other feeds, a copy counts as one access for each line's worth. */
    uint64_t lines = (size + (1 << shape.line_shift) - 1) >> shape.line_shift;
    site->accesses += kind == STOP_STRING ? lines : 1;
    model_access(exact(guest)->thread, site, address, size, stop->operand.op, 1);
}

/* The access is counted at once, in case the process is killed before its block is published. */
COLD static bool add_site(const struct stop *stop, struct thread *thread, struct site **place)
{
    struct site *site = new_site(thread, stop->ip);
    unsigned kind = stop->operand.kind;
    bool counts_its_own = kind == STOP_GATHER || kind == STOP_TILE || kind == STOP_STRING;
    if (site && !counts_its_own)
        site->accesses = 1;
    STORE_RELEASE(*place, site);
    return site;
}

/* The kernel restarts such a sequence only if it finds the thread in the original code. */
COLD static void *leave_for_sequence(const struct stop *stop, struct guest *guest)
{
    depart(DEPARTED_RESTARTABLE_SEQUENCE);
    take_flags_from_probe(stop, guest);
    return leave_at(guest, stop->ip - stop->hoisted);
}

INLINE void note_frame(struct thread *thread, const struct stop *stop, const struct guest *guest)
{
    const uint64_t *registers = guest->state.registers;
    thread->caller = guest->state.caller;
    thread->frame = (struct call_frame){stop->ip - stop->hoisted, registers[RSP], registers[RBP]};
}

NOINLINE static void *handle_any_access(struct stop *stop, struct guest *guest)
{
    struct thread *thread = exact(guest)->thread;
    struct site **site = tally_of(stop, guest);
    void *resume = (char *)stop + stop->resume;
    if (UNLIKELY(!*site) && !add_site(stop, thread, site))
        return resume;
    follow_slot(thread);
    note_frame(thread, stop, guest);
    if (LIKELY(stop->operand.kind == STOP_ACCESS)) {
        uint64_t address = address_of(stop, guest);
        if (UNLIKELY(address == exact(guest)->sequence_word) && address &&
            stop->operand.op & WRITES)
            return leave_for_sequence(stop, guest);
        report(stop, guest, *site, address, stop->operand.size);
    } else {
        visit_parts(stop, guest, report_part);
    }
    if (stop->operand.op & WRITES) /* so that a write to that word always comes here */
        revoke_permit(permits_of(guest), exact(guest)->sequence_word & -PERMIT_BYTES, WRITES);
    if (stop->traits & LAST_OF_BLOCK)
        guest->state.permit_multiplier = shape.permit_multiplier;
    else if (!guest->state.permit_multiplier)
        stop_at_every_access(guest);
    return resume;
}

/* Most stops are for a plain access that lacks its permit, and need none of the rest. */
void *feed_access(struct stop *stop, struct guest *guest)
{
    const struct operand *operand = &stop->operand;
    struct thread *thread = exact(guest)->thread;
    struct site *site = *(struct site **)tally_of(stop, guest);
    if (UNLIKELY(!is_simple(operand)))
        return handle_any_access(stop, guest);
    uint64_t address = simple_address(stop, guest);
    bool is_in_one_line = address % PERMIT_BYTES + operand->size <= PERMIT_BYTES;
    bool is_near_sequence_word = (address ^ exact(guest)->sequence_word) < PERMIT_BYTES;
    if (UNLIKELY(!site || !guest->state.permit_multiplier || !is_in_one_line ||
                 is_near_sequence_word || thread->slot != LOAD(arena->slot)))
        return handle_any_access(stop, guest);
    note_frame(thread, stop, guest);
    model_access(thread, site, address, operand->size, operand->op, 1);
    return (char *)stop + stop->resume;
}
