/* The machine code that translations add to the program's own. Comments show it as AT&T assembly.
 * Translated code has %r11 for itself, and finds its thread's state at %gs. */
#include <stdlib.h>
#include <string.h>

#include "../exact/permits.h"
#include "generator.h"

enum { ADD = 0x03, STORE_TO = 0x89, LOAD_FROM = 0x8b, LEA = 0x8d, GROUP_FF = 0xff };
enum { DECREMENT = 1, JUMP_INDIRECTLY = 4 }; /* in GROUP_FF, they take the place of a register */
enum { GS_PREFIX = 0x65 };
enum width { NARROW, WIDE };

unsigned variant;

#define STATE(member) offsetof(struct guest_state, member)
#define PUT(out, ...)                                                                              \
    put_data(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

void put_data(struct reply *out, const void *bytes, size_t size)
{
    if (out->code_size + size > sizeof out->code)
        abort(); /* the limits of a unit rule this out, and the programs would go on natively */
    memcpy(out->code + out->code_size, bytes, size);
    out->code_size += size;
}

static void put_32(struct reply *out, int32_t number) { put_data(out, &number, sizeof number); }

void put_address(struct reply *out, uint64_t address) { put_data(out, &address, sizeof address); }

void put_piece(struct reply *out, const struct piece *piece)
{
    put_data(out, piece->bytes, piece->size);
}

void put_distance(struct reply *out, int32_t place) { put_32(out, place - (out->code_size + 4)); }

void aim_jump(struct reply *out, int32_t end, int32_t place)
{
    int32_t distance = place - end;
    memcpy(out->code + end - sizeof distance, &distance, sizeof distance);
}

void put_jump(struct reply *out, enum condition condition, int32_t place)
{
    if (condition == ALWAYS)
        PUT(out, 0xe9);
    else
        PUT(out, 0x0f, condition);
    put_distance(out, place);
}

void put_jump_through(struct reply *out, int32_t pointer_place)
{
    PUT(out, 0xff, 0x25);
    put_distance(out, pointer_place);
}

static void put_with_memory(struct reply *out, enum width width, unsigned opcode, unsigned reg,
                            struct address address)
{
    /* The numbers of %rsp as an index, and of %rbp as a base in mode 0, mean that there is none. */
    bool has_base = address.base != NO_REGISTER;
    unsigned base = has_base ? address.base : RBP;
    unsigned index = address.index == NO_REGISTER ? RSP : address.index;
    bool is_short = has_base && address.displacement == (int8_t)address.displacement;
    unsigned mode = !has_base ? 0 : is_short ? 1 : 2;
    PUT(out, 0x40 | width << 3 | reg >> 3 << 2 | index >> 3 << 1 | base >> 3, opcode,
        mode << 6 | (reg & 7) << 3 | 4,
        __builtin_ctz(address.scale) << 6 | (index & 7) << 3 | (base & 7));
    if (is_short)
        PUT(out, address.displacement);
    else
        put_32(out, address.displacement);
}

static void put_with_registers(struct reply *out, unsigned opcode, unsigned reg, unsigned other)
{
    PUT(out, 0x48 | reg >> 3 << 2 | other >> 3, opcode, 0xc0 | (reg & 7) << 3 | (other & 7));
}

static void put_with_state(struct reply *out, enum width width, unsigned opcode, unsigned reg,
                           uint32_t offset)
{
    PUT(out, GS_PREFIX);
    put_with_memory(out, width, opcode, reg,
                    (struct address){NO_REGISTER, NO_REGISTER, 1, 0, offset});
}

static void put_constant_in_r11(struct reply *out, uint64_t constant)
{
    PUT(out, 0x49, 0xbb);
    put_address(out, constant);
}

/* These two cost far less than pushf and popf, and leave the program's stack alone. */
void put_save_flags(struct reply *out)
{
    put_with_registers(out, LOAD_FROM, R11, RAX);
    PUT(out, 0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto %al */
    put_with_state(out, WIDE, STORE_TO, RAX, STATE(probe_flags));
    put_with_registers(out, LOAD_FROM, RAX, R11);
}

void put_restore_flags(struct reply *out)
{
    put_with_registers(out, LOAD_FROM, R11, RAX);
    put_with_state(out, WIDE, LOAD_FROM, RAX, STATE(probe_flags));
    PUT(out, 0x04, 0x7f, 0x9e); /* add $127, %al; sahf */
    put_with_registers(out, LOAD_FROM, RAX, R11);
}

void put_trap_test(struct reply *out)
{
    enum { TRAP_FLAG = 1 << 8, ALIGNMENT_CHECK = 1 << 18 };
    PUT(out, 0xf7, 0x04, 0x24); /* testl $flags, (%rsp) */
    put_32(out, TRAP_FLAG | ALIGNMENT_CHECK);
}

void put_countdown(struct reply *out, uint32_t tally)
{
    put_with_state(out, NARROW, GROUP_FF, DECREMENT, tally + offsetof(struct tally, countdown));
}

void put_load_countdown(struct reply *out, uint32_t tally)
{
    put_with_state(out, NARROW, LOAD_FROM, R11, tally + offsetof(struct tally, countdown));
}

void put_countdown_in_r11(struct reply *out, uint32_t tally)
{
    PUT(out, 0x41, 0xff, 0xcb); /* dec %r11d */
    put_with_state(out, NARROW, STORE_TO, R11, tally + offsetof(struct tally, countdown));
}

void put_increment(struct reply *out, uint32_t offset_from_gs)
{
    put_with_state(out, NARROW, LOAD_FROM, R11, offset_from_gs);
    put_with_memory(out, NARROW, LEA, R11, (struct address){R11, NO_REGISTER, 1, 0, 1});
    put_with_state(out, NARROW, STORE_TO, R11, offset_from_gs);
}

/* The stack gets the address in the program's own code, so that unwinders find what they expect. */
void put_push(struct reply *out, uint64_t return_address, bool notes_caller)
{
    put_constant_in_r11(out, return_address);
    PUT(out, 0x41, 0x53); /* push %r11 */
    if (notes_caller)
        put_with_state(out, WIDE, STORE_TO, R11, STATE(caller));
}

void put_keep_target(struct reply *out)
{
    put_with_state(out, WIDE, STORE_TO, R11, STATE(branch_target));
}

/* It goes to an entry of csrc/translated/code_cache.c, which checks the target and restores %rcx.
 */
void put_go_to_target(struct reply *out)
{
    put_with_state(out, WIDE, STORE_TO, RCX, STATE(registers[RCX]));
    PUT(out, GS_PREFIX, 0x0f, 0xb7, 0x0c, 0x25); /* movzwl %gs:branch_target, %ecx */
    put_32(out, STATE(branch_target));
    put_with_state(out, WIDE, LOAD_FROM, R11, STATE(branch_table));
    put_with_memory(out, NARROW, GROUP_FF, JUMP_INDIRECTLY, (struct address){R11, RCX, 8, 0, 0});
}

void put_code_comparison(struct reply *out, uint64_t address, const uint8_t *code, size_t size,
                         int32_t place)
{
    size_t width = size < 4 ? 1 : 4;
    put_constant_in_r11(out, address);
    for (size_t next = 0; next < size; next += width) {
        size_t at = next + width <= size ? next : size - width;
        PUT(out, 0x41, width == 1 ? 0x80 : 0x81, 0xbb); /* cmp $code, at(%r11) */
        put_32(out, at);
        put_data(out, code + at, width);
        put_jump(out, IF_NOT_EQUAL, place);
    }
}

static void put_shift_r11_right(struct reply *out, unsigned bits)
{
    PUT(out, 0x49, 0xc1, 0xeb, bits);
}

/* Replaces the line's number in %r11 with its entry in the table of permits. */
static void put_look_up(struct reply *out, unsigned op)
{
    size_t table = op & WRITES ? offsetof(struct permits, writes) : offsetof(struct permits, reads);
    unsigned shift = variant & PERMIT_SHIFT_BITS;
    if (variant & COUNTS_MIX) {     /* this feed takes no samples, and its index is the low bits */
        PUT(out, 0x41, 0x81, 0xe3); /* and $mask, %r11d */
        put_32(out, UINT64_MAX >> shift);
    } else {
        PUT(out, GS_PREFIX, 0x4c, 0x0f, 0xaf, 0x1c, 0x25); /* imul %gs:permit_multiplier, %r11 */
        put_32(out, STATE(permit_multiplier));
        put_shift_r11_right(out, shift);
    }
    PUT(out, GS_PREFIX);
    put_with_memory(out, WIDE, LOAD_FROM, R11,
                    (struct address){NO_REGISTER, R11, 8, 0, PERMITS_AT + table});
}

static void put_offset_comparison(struct reply *out, unsigned size)
{
    PUT(out, 0x49, 0x83, 0xfb, PERMIT_BYTES - size); /* cmp $last_offset, %r11 */
}

static bool is_constant(struct address address)
{
    return address.base == NO_REGISTER && address.index == NO_REGISTER;
}

static void put_address_in_r11(struct reply *out, struct address address)
{
    if (address.base == R11 || address.index == R11)
        put_with_state(out, WIDE, LOAD_FROM, R11, STATE(registers[R11]));
    bool is_32 = address.addressing & ADDRESS_32;
    if (is_constant(address))
        put_constant_in_r11(out, is_32 ? (uint32_t)address.displacement : address.displacement);
    else
        put_with_memory(out, is_32 ? NARROW : WIDE, LEA, R11, address);
    if (address.addressing & FROM_FS)
        put_with_state(out, WIDE, ADD, R11, STATE(fs_base));
}

static void put_add_address(struct reply *out, struct address address)
{
    struct address sum = address;
    if (address.index == NO_REGISTER) {
        sum.index = R11;
        sum.scale = 1;
    } else {
        sum.base = R11;
    }
    put_with_memory(out, WIDE, LEA, R11, sum);
    if (address.index != NO_REGISTER && address.base != NO_REGISTER)
        put_with_registers(out, ADD, R11, address.base);
}

void put_permit_check(struct reply *out, struct address address, unsigned size, unsigned op)
{
    /* The address is needed twice. Working it out again saves a store, where that can be done. */
    bool is_kept =
        address.addressing || address.base == R11 || address.index == R11 || is_constant(address);
    put_address_in_r11(out, address);
    if (is_kept)
        put_with_state(out, WIDE, STORE_TO, R11, STATE(address));
    put_shift_r11_right(out, PERMIT_SHIFT);
    put_look_up(out, op);
    if (is_kept)
        put_with_state(out, WIDE, ADD, R11, STATE(address));
    else
        put_add_address(out, address);
    put_offset_comparison(out, size);
}

void put_fixed_permit_check(struct reply *out, uint64_t address, int32_t copy_place, unsigned size,
                            unsigned op)
{
    put_constant_in_r11(out, address >> PERMIT_SHIFT);
    put_look_up(out, op);
    PUT(out, 0x4c, 0x03, 0x1d); /* add copy(%rip), %r11 */
    put_distance(out, copy_place);
    put_offset_comparison(out, size);
}
