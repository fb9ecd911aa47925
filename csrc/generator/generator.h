/* The code generator. It runs in the translator's process, and keeps nothing about any program.
 * A place in the program's code is an offset in the request's window. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "../common/compiler.h"
#include "forms.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, R11 = 11 };

struct instruction {
    const struct form *form;
    int64_t at, target; /* the latter is where its distance leads */
    uint8_t live_flags; /* before it */
};

/* Instructions that run one after another. Blocks may overlap. */
struct block {
    int64_t start, end;
    struct instruction *first, *last;
    uint8_t live_flags; /* before it */
};

/* The entry's block, and some that it leads to. */
struct graph {
    size_t block_count, instruction_count, access_count;
    struct block blocks[MAX_UNIT_INSTRUCTIONS]; /* in the order of their starts */
    struct instruction instructions[MAX_UNIT_INSTRUCTIONS];
};

struct check {
    const struct access_form *access;
    int64_t at;           /* of its instruction */
    int64_t displacement; /* as the registers are at its probe; the address, if it is relative */
};

/* Checks that stand together, before one instruction. */
struct probe {
    const struct instruction *before;
    struct check *checks;
    size_t check_count;
};

/* The address of an access, or of a span of them. */
struct address {
    unsigned base, index, scale, addressing;
    int64_t displacement;
};

/* forms.c */
enum lookup { FORM_FOUND, FORM_UNKNOWN, FORM_CUT_SHORT };
enum lookup find_form(const uint8_t *code, size_t size, const struct form **form);
/* Call it only between requests. */
void forget_forms_if_many(void);

/* blocks.c */
/* Returns -1, or else the place of an instruction whose form is not known. */
int find_blocks(const struct request *request, struct graph *graph);
const struct block *block_starting_at(const struct graph *graph, int64_t start);

/* probes.c. It returns how many probes it made. The first is at the block's start, even if it is
 * empty. `checks` has room for all the block's accesses. */
size_t place_probes(const struct request *request, const struct block *block, struct probe *probes,
                    struct check *checks);

/* assembler.c. These add to the reply's code. A place in that code is an offset from its start. */
enum condition { ALWAYS, IF_ABOVE = 0x87, IF_NOT_EQUAL = 0x85, IF_SIGN = 0x88 };
extern unsigned variant; /* that of the request in hand */
void put_piece(struct reply *out, const struct piece *piece);
void put_address(struct reply *out, uint64_t address);
void put_distance(struct reply *out, int32_t place);
/* Makes the jump that ends at `end` lead to `place`. */
void aim_jump(struct reply *out, int32_t end, int32_t place);
void put_jump(struct reply *out, enum condition condition, int32_t place);
void put_jump_through(struct reply *out, int32_t pointer_place);
void put_save_flags(struct reply *out);
void put_restore_flags(struct reply *out);
/* Leaves the flags "not equal" if a popf would make each instruction, or an unaligned access, trap.
 */
void put_trap_test(struct reply *out);
void put_countdown(struct reply *out, uint32_t tally);
/* These two do the same for a loop that keeps its countdown in %r11. */
void put_load_countdown(struct reply *out, uint32_t tally);
void put_countdown_in_r11(struct reply *out, uint32_t tally);
/* It leaves the flags alone. */
void put_increment(struct reply *out, uint32_t offset_from_gs);
void put_data(struct reply *out, const void *bytes, size_t size);
void put_push(struct reply *out, uint64_t return_address, bool notes_caller);
void put_keep_target(struct reply *out);
void put_go_to_target(struct reply *out);
/* Jumps to `place` unless the program's memory at `address` still holds that code. */
void put_code_comparison(struct reply *out, uint64_t address, const uint8_t *code, size_t size,
                         int32_t place);
/* These two leave the flags "above" unless the bytes lie in one line that has a permit. The second
 * takes the place of a copy of the address. */
void put_permit_check(struct reply *out, struct address address, unsigned size, unsigned op);
void put_fixed_permit_check(struct reply *out, uint64_t address, int32_t copy_place, unsigned size,
                            unsigned op);

/* checks.c */
/* Writes what jumps to the cell unless the access has a permit. */
void put_check(struct reply *out, const struct check *check, int32_t cell);
/* Writes fewer checks than the probe has, which pass only if all of those would. It stores the end
 * of each one's jump, and returns how many there are. That is 0 if nothing would be saved. */
size_t put_joint_checks(struct reply *out, const struct probe *probe, int32_t *jump_ends);

INLINE bool checks_accesses(const struct request *request)
{
    return request->variant & PERMIT_SHIFT_BITS && !(request->traits & CODE_IS_UNWATCHED);
}

INLINE bool has_direct_target(const struct form *form)
{
    return form->flow == FLOW_BRANCH || form->flow == FLOW_JUMP || form->flow == FLOW_CALL;
}

/* Returns whether the operand has several addresses. The runtime then counts each as an access. */
INLINE bool is_scattered(const struct operand *operand)
{
    return operand->kind == STOP_GATHER || operand->kind == STOP_TILE;
}
