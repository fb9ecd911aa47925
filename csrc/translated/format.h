/* What the translator and the runtime inside the program agree on. csrc/generator makes the
 * code. docs/internals/translator.md explains the design. */
#pragma once
#include <stdint.h>

#include "../counts/kinds.h"

/* The shapes of AMX's tile registers, as sttilecfg stores them. */
struct tile_config {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
};

/* Translated code finds its thread's state at %gs. */
struct guest_state {
    /* By their numbers in machine code. Translated code uses %r11 for itself, so the program's
     * value always lives here. The others are here only while the runtime runs. */
    uint64_t registers[16];
    uint64_t probe_flags;       /* as lahf and seto give them, while a probe runs */
    uint64_t permit_multiplier; /* the model's, or 0 while accesses are sampled, so that all stop */
    uint64_t address;           /* of an access whose check needs it twice */
    uint64_t borrowed;          /* the program's value of a register that stands in for %rip */
    uint64_t fs_base;           /* the thread pointer */
    uint64_t caller;           /* the return address of the latest call that was not in a library */
    uint64_t branch_target;    /* of an indirect branch, in the program's own code */
    uint64_t branch_table;     /* where to go for each value of that target's low 16 bits */
    uint64_t enter_runtime;    /* the routine that takes a stop in %r11 */
    uint64_t string_starts[2]; /* %rsi and %rdi before a repeated string instruction */
    uint64_t element_mask;     /* a bit for each element of a masked access */
    union {
        uint8_t indices[64]; /* of a gather or a scatter */
        struct tile_config tile_config;
    };
};

/* The offsets from %gs of the thread's struct permits and of its tallies. */
enum { PERMITS_AT = 4096, TALLIES_AT = 2 << 20 };

/* How often a thread has run a block. The block counts down, and stops when that passes 0. */
struct tally {
    int32_t countdown;
    uint32_t period;  /* what the countdown began as */
    uint64_t charged; /* the runs so far, and those that the countdown still allows */
    uint64_t site_count;
    struct tally *next;
    /* A pointer to a site follows for each of the block's accesses. */
};

/* This takes its place if the instruction mix is counted. */
struct mix_tally {
    int32_t countdown;
    uint32_t stamp; /* of the thread, when it last found the block to be up to date */
    uint64_t charged, published;
    uint32_t not_taken, not_taken_published; /* of the branch that ends the block */
    const struct stop *stop;                 /* the block's, while the tally is in its list */
    struct mix_tally *next;
    /* These are in the ledger, if that keeps places. */
    struct counted_instruction *instructions;
    struct counted_events *branch_events;
};

struct instruction_mix {
    uint16_t offset; /* from the start of its block */
    struct mix mix;
};

/* What one run of a block adds to the counts. It lies in the unit, behind the code. */
struct block_mix {
    uint16_t totals[MIX_KINDS];
    uint16_t instruction_count;
    struct instruction_mix instructions[];
};

/* Why translated code has stopped, and called on the runtime. */
enum stop_kind {
    STOP_JUMP,           /* to code of another unit, to which it is not yet linked */
    STOP_COUNTDOWN,      /* at the start of a block */
    STOP_CHANGED_CODE,   /* a block in writable memory is no longer what was translated */
    STOP_SYSCALL,        /* of `size` bytes */
    STOP_UNTRANSLATABLE, /* an instruction that only the CPU itself can run */
    STOP_ACCESS,
    STOP_MASKED_ACCESS, /* to the elements in `element_mask` */
    STOP_PACKED_ACCESS, /* to as many leading elements as `element_mask` has bits */
    STOP_GATHER,        /* or scatter */
    STOP_TILE,          /* to rows that lie the scaled index apart */
    STOP_STRING,        /* a repeated string instruction has just run */
    /* The runtime's own assembly makes these. */
    STOP_BRANCH_MISS,
    STOP_RESUME,
    STOP_AFTER_SYSCALL,
};

enum { NO_REGISTER = 16, AL_AS_INDEX = 17 };
enum { FROM_FS = 1, ADDRESS_32 = 2, WITH_BIT_OFFSET = 4 }; /* the bits of `addressing` */

/* The memory that an instruction uses. Its displacement is in the stop. */
struct operand {
    uint16_t size;
    uint8_t kind, op, base, index, scale, addressing;
    uint8_t element_size, index_size; /* the latter is for a gather */
    uint8_t bit_register;             /* which has the offset of a bit test */
    uint8_t tile;                     /* the tile register that is loaded or stored */
};

enum { FLAGS_IN_PROBE = 1, LAST_OF_BLOCK = 2 }; /* the bits of `traits` */

struct stop {
    uint64_t ip; /* of the instruction, or of a jump's target */
    /* For a jump, this is where its code goes. For a countdown, it is the number of sites, or with
     * COUNTS_MIX the distance from here to the block's mix. That is 0 for hwcount's own code. */
    int64_t displacement;
    int32_t resume;   /* where the code goes on, as an offset from this stop */
    uint32_t tally;   /* the offset from %gs of the block's tally, or of the access's site */
    uint16_t hoisted; /* an access is checked this many bytes of the program before `ip` */
    uint16_t traits;
    struct operand operand;
};

/* Each stop lies in a cell, behind code that the runtime writes. A unit's cells come before its
 * code, with the first one last. A jump enters its cell at the start, and all else further in. */
enum { CELL_BYTES = 64, CELL_ENTRY = 6, CELL_STOP = 24 };

/* The start of the translation of one instruction, or of one block. */
struct position {
    uint32_t offset;   /* in the unit's code */
    uint16_t ip;       /* as an offset from the request's `address` */
    uint16_t borrowed; /* the register that stands in for %rip, or NO_REGISTER */
};

enum {
    WINDOW_BYTES = 4096,
    MAX_KNOWN_BLOCKS = 1024,
    MAX_UNIT_INSTRUCTIONS = 400,
    MAX_UNIT_ACCESSES = 400,
    /* These follow from the worst case, in which each instruction is a block. */
    MAX_UNIT_STOPS = 4 * MAX_UNIT_INSTRUCTIONS + MAX_UNIT_ACCESSES,
    MAX_UNIT_POSITIONS = 3 * MAX_UNIT_INSTRUCTIONS,
    MAX_UNIT_CODE_BYTES = 400 * MAX_UNIT_INSTRUCTIONS + 270 * MAX_UNIT_ACCESSES,
};

enum {
    CODE_IS_UNWATCHED = 1, /* it is hwcount's own */
    CODE_MAY_CHANGE = 2,   /* without a system call */
    CODE_IS_PROGRAM = 4,   /* and no library */
};

/* A variant says what a translation has besides the program's code. One block may have several. */
enum {
    PERMIT_SHIFT_BITS = 63, /* the shift of an index of permits, or 0 to check no access */
    COUNTS_MIX = 64,
    COUNTS_NOT_TAKEN = 128,
    VARIANTS = 256,
};

/* A window of the program's code, with the block that is wanted. */
struct request {
    uint64_t address;
    uint32_t size, entry, traits;
    uint32_t first_tally, variant;
    uint32_t known_count;
    uint16_t known[MAX_KNOWN_BLOCKS]; /* the offsets of blocks that have a translation */
    uint8_t code[WINDOW_BYTES];
};

/* The translation of that block, and of others that it leads to. */
struct reply {
    uint32_t start, end; /* of the bytes that were translated, as offsets in the window */
    uint32_t tally_end;
    uint32_t stop_count, block_count, position_count, code_size;
    struct stop stops[MAX_UNIT_STOPS];
    struct position blocks[MAX_UNIT_INSTRUCTIONS], positions[MAX_UNIT_POSITIONS];
    uint8_t code[MAX_UNIT_CODE_BYTES];
};
