/* The code generator, as Python sees it. It knows no instruction by itself: hwcount/translation
 * describes each one when it first comes up. All of this is for one thread. */
#pragma once
#include <stdint.h>

#include "../translated/format.h"

/* Where execution goes after an instruction. */
enum flow {
    FLOW_NEXT,
    FLOW_BRANCH,
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_INDIRECT_JUMP,
    FLOW_INDIRECT_CALL,
    FLOW_SYSCALL,
    FLOW_FAULT, /* a handler may go on after it */
    FLOW_UNTRANSLATABLE,
};

enum { ALL_STATUS_FLAGS = 0x3f, MAX_PIECE_BYTES = 47 };

/* A few instructions of machine code. */
struct piece {
    uint8_t size;
    uint8_t bytes[MAX_PIECE_BYTES];
};

struct access_form {
    struct operand operand;
    int64_t displacement;
    uint32_t needs; /* the registers that must not change between its check and the access */
    uint8_t is_relative, is_aligned;
    struct piece setup; /* stores what the runtime needs besides the general registers */
};

/* An instruction, less the distance of its branch or of its operand relative to %rip. */
struct form {
    uint8_t size, flow;
    uint8_t distance_at, distance_size;
    uint8_t flags_read, flags_kept; /* sets of the status flags */
    uint8_t pops_flags;
    uint8_t keeps_r11; /* its code leaves that register alone */
    uint8_t borrowed;  /* a register of the program's that `load_address` takes, or NO_REGISTER */
    uint8_t access_count;
    uint32_t writes; /* a set of registers, without %rsp if `stack_change` says how it changes */
    int64_t stack_change;
    struct mix mix;
    /* If this is not empty it comes before `code`, and is followed by the operand's address. */
    struct piece load_address;
    /* Its copy. A branch's is followed by a distance, and an indirect one leaves its target in
     * %r11. */
    struct piece code;
    struct access_form accesses[];
};

/* Remembers the form of the instruction at `code`. */
int hwc_learn_form(const uint8_t *code, const struct form *form);

/* Fills in the reply and returns -1, or else returns the offset of an instruction to be learnt. */
int hwc_generate(const struct request *request, struct reply *reply);
