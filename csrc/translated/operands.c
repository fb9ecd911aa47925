/* Which bytes an access uses, from its stop and the thread's registers. */
#define _GNU_SOURCE
#include "runtime.h"

/* Returns how far from its operand the word lies in which a bit test finds its bit. */
static int64_t bit_test_offset(const struct operand *operand, const struct guest *guest)
{
    unsigned unused_bits = 64 - 8 * operand->size;
    int64_t bit =
        (int64_t)(guest->state.registers[operand->bit_register] << unused_bits) >> unused_bits;
    return bit >> 3 & -(int64_t)operand->size;
}

static uint64_t address_with(const struct stop *stop, const struct guest *guest, uint64_t index)
{
    const struct operand *operand = &stop->operand;
    uint64_t base = operand->base == NO_REGISTER ? 0 : guest->state.registers[operand->base];
    uint64_t address = base + index * operand->scale + stop->displacement;
    if (operand->addressing & WITH_BIT_OFFSET)
        address += bit_test_offset(operand, guest);
    if (operand->addressing & ADDRESS_32)
        address = (uint32_t)address;
    return operand->addressing & FROM_FS ? address + guest->state.fs_base : address;
}

static uint64_t index_of(const struct stop *stop, const struct guest *guest)
{
    unsigned index = stop->operand.index;
    if (index == AL_AS_INDEX)
        return (uint8_t)guest->state.registers[RAX];
    return index == NO_REGISTER ? 0 : guest->state.registers[index];
}

uint64_t address_of(const struct stop *stop, const struct guest *guest)
{
    return address_with(stop, guest, index_of(stop, guest));
}

/* `count` is from 1 to 64. */
static uint64_t bits_from(unsigned first, unsigned count)
{
    return UINT64_MAX >> (64 - count) << first;
}

static uint64_t enabled_elements(const struct stop *stop, const struct guest *guest)
{
    unsigned count = stop->operand.size / stop->operand.element_size;
    return guest->state.element_mask & bits_from(0, count);
}

/* Each run of enabled elements is one part. */
static void visit_masked(const struct stop *stop, struct guest *guest, part_visitor *visit)
{
    uint64_t address = address_of(stop, guest), element_size = stop->operand.element_size;
    for (uint64_t left = enabled_elements(stop, guest); left;) {
        unsigned first = __builtin_ctzll(left);
        uint64_t gaps = ~(left >> first);
        unsigned count = gaps ? __builtin_ctzll(gaps) : 64;
        visit(stop, guest, address + first * element_size, count * element_size);
        left &= ~bits_from(first, count);
    }
}

static void visit_packed(const struct stop *stop, struct guest *guest, part_visitor *visit)
{
    uint64_t size = 0;
    for (uint64_t left = enabled_elements(stop, guest); left; left &= left - 1)
        size += stop->operand.element_size;
    if (size)
        visit(stop, guest, address_of(stop, guest), size);
}

static void visit_gather(const struct stop *stop, struct guest *guest, part_visitor *visit)
{
    const struct operand *operand = &stop->operand;
    for (uint64_t left = enabled_elements(stop, guest); left; left &= left - 1) {
        const void *place = guest->state.indices + __builtin_ctzll(left) * operand->index_size;
        int64_t index =
            operand->index_size == 4 ? *(const int32_t *)place : *(const int64_t *)place;
        visit(stop, guest, address_with(stop, guest, index), operand->element_size);
    }
}

static void visit_tile(const struct stop *stop, struct guest *guest, part_visitor *visit)
{
    const struct operand *operand = &stop->operand;
    const struct tile_config *config = &guest->state.tile_config;
    uint64_t stride = index_of(stop, guest);
    for (unsigned row = config->start_row; row < config->rows[operand->tile]; row++) {
        visit(stop, guest, address_with(stop, guest, row * stride),
              config->row_bytes[operand->tile]);
    }
}

/* The instruction has moved its register past what it used, in either direction. */
static void visit_string(const struct stop *stop, struct guest *guest, part_visitor *visit)
{
    unsigned base = stop->operand.base;
    uint64_t start = guest->state.string_starts[base == RDI], end = guest->state.registers[base];
    if (stop->operand.addressing & ADDRESS_32)
        start = (uint32_t)start, end = (uint32_t)end;
    bool is_backwards = guest->other_flags & DIRECTION_FLAG;
    uint64_t size = is_backwards ? start - end : end - start;
    uint64_t address = address_of(stop, guest);
    address = is_backwards ? address + stop->operand.size : address - size;
    visit(stop, guest, address, size);
}

void visit_parts(const struct stop *stop, struct guest *guest, part_visitor *visit)
{
    switch (stop->operand.kind) {
    case STOP_MASKED_ACCESS: return visit_masked(stop, guest, visit);
    case STOP_PACKED_ACCESS: return visit_packed(stop, guest, visit);
    case STOP_GATHER: return visit_gather(stop, guest, visit);
    case STOP_TILE: return visit_tile(stop, guest, visit);
    case STOP_STRING: return visit_string(stop, guest, visit);
    default: return visit(stop, guest, address_of(stop, guest), stop->operand.size);
    }
}
