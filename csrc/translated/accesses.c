/* Giving the model the accesses that had no permit, and a sample of the others. */
#include <sys/param.h>

#include "runtime.h"

static struct site **sites_of(const struct tally *tally) { return (struct site **)(tally + 1); }

static void publish(const struct tally *tally)
{
    int32_t countdown = LOAD(tally->countdown);
    uint64_t runs = tally->charged - MAX(countdown, 0);
    for (uint64_t index = 0; index < tally->site_count; index++)
        if (sites_of(tally)[index])
            sites_of(tally)[index]->accesses = runs;
}

void publish_tallies(const struct guest *guest)
{
    for (const struct tally *tally = LOAD_ACQUIRE(guest->tallies); tally; tally = tally->next)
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
    struct tally *tally = (struct tally *)((char *)guest + stop->tally);
    if (!tally->charged++) {
        tally->site_count = stop->displacement;
        tally->next = guest->tallies;
        STORE_RELEASE(guest->tallies, tally);
    }
    publish(tally);
    guest->sample_weight = 1 + tally->period;
    tally->period = sampling_period(tally->charged);
    tally->charged += tally->period;
    tally->countdown = tally->period;
    guest->just_begun = tally;
    if (tally->site_count)
        stop_at_every_access(guest);
}

/* Returns how far from its operand the word lies in which a bit test finds its bit. */
static int64_t bit_test_offset(const struct operand *operand, const struct guest *guest)
{
    unsigned unused_bits = 64 - 8 * operand->size;
    int64_t bit =
        (int64_t)(guest->state.registers[operand->bit_register] << unused_bits) >> unused_bits;
    return bit >> 3 & -(int64_t)operand->size;
}

INLINE uint64_t address_with(const struct stop *stop, const struct guest *guest, uint64_t index)
{
    const struct operand *operand = &stop->operand;
    uint64_t base = operand->base == NO_REGISTER ? 0 : guest->state.registers[operand->base];
    uint64_t address = base + index * operand->scale + stop->displacement;
    if (LIKELY(!operand->addressing))
        return address;
    if (operand->addressing & WITH_BIT_OFFSET)
        address += bit_test_offset(operand, guest);
    if (operand->addressing & ADDRESS_32)
        address = (uint32_t)address;
    return operand->addressing & FROM_FS ? address + guest->state.fs_base : address;
}

INLINE uint64_t index_of(const struct stop *stop, const struct guest *guest)
{
    unsigned index = stop->operand.index;
    if (index == AL_AS_INDEX)
        return (uint8_t)guest->state.registers[RAX];
    return index == NO_REGISTER ? 0 : guest->state.registers[index];
}

INLINE uint64_t address_of(const struct stop *stop, const struct guest *guest)
{
    return address_with(stop, guest, index_of(stop, guest));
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
        weight = guest->sample_weight;
    }
    model_access(guest->thread, site, address, size, op, weight);
}

static uint64_t enabled_elements(const struct stop *stop, const struct guest *guest)
{
    unsigned count = stop->operand.size / stop->operand.element_size;
    return guest->state.element_mask & byte_mask(0, count);
}

/* Each run of enabled elements is one access to the model. */
static void report_masked(const struct stop *stop, struct guest *guest, struct site *site)
{
    uint64_t address = address_of(stop, guest), element_size = stop->operand.element_size;
    for (uint64_t left = enabled_elements(stop, guest); left;) {
        unsigned first = __builtin_ctzll(left);
        uint64_t gaps = ~(left >> first);
        unsigned count = gaps ? __builtin_ctzll(gaps) : 64;
        report(stop, guest, site, address + first * element_size, count * element_size);
        left &= ~byte_mask(first, count);
    }
}

static void report_packed(const struct stop *stop, struct guest *guest, struct site *site)
{
    uint64_t size = 0;
    for (uint64_t left = enabled_elements(stop, guest); left; left &= left - 1)
        size += stop->operand.element_size;
    if (size)
        report(stop, guest, site, address_of(stop, guest), size);
}

static void report_gather(const struct stop *stop, struct guest *guest, struct site *site)
{
    const struct operand *operand = &stop->operand;
    for (uint64_t left = enabled_elements(stop, guest); left; left &= left - 1) {
        const void *place = guest->state.indices + __builtin_ctzll(left) * operand->index_size;
        int64_t index =
            operand->index_size == 4 ? *(const int32_t *)place : *(const int64_t *)place;
        site->accesses++;
        model_access(guest->thread, site, address_with(stop, guest, index), operand->element_size,
                     operand->op, 1);
    }
}

static void report_tile(const struct stop *stop, struct guest *guest, struct site *site)
{
    const struct operand *operand = &stop->operand;
    const struct tile_config *config = &guest->state.tile_config;
    uint64_t stride = index_of(stop, guest);
    for (unsigned row = config->start_row; row < config->rows[operand->tile]; row++) {
        site->accesses++;
        model_access(guest->thread, site, address_with(stop, guest, row * stride),
                     config->row_bytes[operand->tile], operand->op, 1);
    }
}

/* The instruction has moved its register past what it used, in either direction. */
static void report_string(const struct stop *stop, struct guest *guest, struct site *site)
{
    unsigned base = stop->operand.base;
    uint64_t start = guest->state.string_starts[base == RDI], end = guest->state.registers[base];
    if (stop->operand.addressing & ADDRESS_32)
        start = (uint32_t)start, end = (uint32_t)end;
    bool is_backwards = guest->other_flags & DIRECTION_FLAG;
    uint64_t size = is_backwards ? start - end : end - start;
    uint64_t address = address_of(stop, guest);
    address = is_backwards ? address + stop->operand.size : address - size;
    /* As in the other feeds, a copy counts as one access for each line's worth. */
    site->accesses += (size + (1 << shape.line_shift) - 1) >> shape.line_shift;
    model_access(guest->thread, site, address, size, stop->operand.op, 1);
}

NOINLINE static void report_special(const struct stop *stop, struct guest *guest, struct site *site)
{
    switch (stop->operand.kind) {
    case STOP_MASKED_ACCESS: return report_masked(stop, guest, site);
    case STOP_PACKED_ACCESS: return report_packed(stop, guest, site);
    case STOP_GATHER: return report_gather(stop, guest, site);
    case STOP_TILE: return report_tile(stop, guest, site);
    default: return report_string(stop, guest, site);
    }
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

NOINLINE static void *handle_any_access(struct stop *stop, struct guest *guest)
{
    struct thread *thread = guest->thread;
    struct site **site = (struct site **)((char *)guest + stop->tally);
    void *resume = (char *)stop + stop->resume;
    if (UNLIKELY(!*site) && !add_site(stop, thread, site))
        return resume;
    follow_slot(thread);
    thread->caller = guest->state.caller;
    if (LIKELY(stop->operand.kind == STOP_ACCESS)) {
        uint64_t address = address_of(stop, guest);
        if (UNLIKELY(address == guest->sequence_word) && address && stop->operand.op & WRITES)
            return leave_for_sequence(stop, guest);
        report(stop, guest, *site, address, stop->operand.size);
    } else {
        report_special(stop, guest, *site);
    }
    if (stop->operand.op & WRITES) /* so that a write to that word always comes here */
        revoke_permit(permits_of(guest), guest->sequence_word & -PERMIT_BYTES, WRITES);
    if (stop->traits & LAST_OF_BLOCK)
        guest->state.permit_multiplier = shape.permit_multiplier;
    else if (!guest->state.permit_multiplier)
        stop_at_every_access(guest);
    return resume;
}

/* Most stops are for a plain access that lacks its permit, and need none of the rest. */
void *handle_access(struct stop *stop, struct guest *guest)
{
    const struct operand *operand = &stop->operand;
    struct thread *thread = guest->thread;
    struct site *site = *(struct site **)((char *)guest + stop->tally);
    if (UNLIKELY(operand->kind != STOP_ACCESS || operand->addressing ||
                 operand->index > NO_REGISTER))
        return handle_any_access(stop, guest);
    uint64_t address = address_of(stop, guest);
    bool is_in_one_line = address % PERMIT_BYTES + operand->size <= PERMIT_BYTES;
    bool is_near_sequence_word = (address ^ guest->sequence_word) < PERMIT_BYTES;
    if (UNLIKELY(!site || !guest->state.permit_multiplier || !is_in_one_line ||
                 is_near_sequence_word || thread->slot != LOAD(arena->slot)))
        return handle_any_access(stop, guest);
    thread->caller = guest->state.caller;
    model_access(thread, site, address, operand->size, operand->op, 1);
    return (char *)stop + stop->resume;
}
