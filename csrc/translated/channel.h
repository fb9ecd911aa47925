/* The memory through which programs ask the translator for code. It takes no descriptor, since
 * programs close those that they do not know. */
#pragma once
#include <stdint.h>

#include "format.h"

enum mailbox_state { MAILBOX_UNUSED, MAILBOX_ASKED, MAILBOX_ANSWERED };
/* A process has one only for the length of a request. */
enum { MAILBOXES = 48 };
enum { NO_OWNER = 0, UNKNOWN_OWNER = -1 };

/* The bits of a decoded instruction's `traits`. */
enum {
    DECODED_UNKNOWN = 1,     /* the decoder does not know it */
    DECODED_STRING = 2,      /* it repeats its accesses, and moves on through memory */
    DECODED_GATHER = 4,      /* or scatter */
    DECODED_SEEN_BY_NEW = 8, /* only a newer QEMU tells a plugin of its accesses */
    DECODED_UNSEEN = 16,     /* no QEMU does */
};

/* QEMU runs the code itself, so csrc/emulated_counts asks only what each instruction does. */
struct decoded_instruction {
    struct mix mix; /* all 0 if the code is cut short */
    uint8_t op;     /* of every one of its accesses, or 0 if they differ */
    uint8_t traits;
};

enum { MAX_DECODED = 512, MAX_DECODED_BYTES = 16 };

struct decoding {
    uint32_t count;
    uint8_t sizes[MAX_DECODED];
    uint8_t code[MAX_DECODED * MAX_DECODED_BYTES]; /* with no gaps between the instructions */
    struct decoded_instruction answers[MAX_DECODED];
};

struct mailbox {
    struct request request;
    struct reply reply;
    struct decoding decoding; /* a translator that serves QEMU reads only this */
};

/* Why a process, or a part of it, ran natively. */
enum departure {
    DEPARTED_NO_TRANSLATOR,
    DEPARTED_NO_MEMORY,
    DEPARTED_NO_EXECUTABLE_MEMORY,
    DEPARTED_INSTRUCTION,
    DEPARTED_UNREADABLE_CODE,
    DEPARTED_GS,
    DEPARTED_SHADOW_STACK,
    DEPARTED_RESTARTABLE_SEQUENCE,
    DEPARTED_SANDBOX,
    DEPARTED_SHARED_ADDRESS_SPACE,
    DEPARTED_TRACED,
    DEPARTED_EARLY_THREADS,
    DEPARTURE_COUNT,
    NO_DEPARTURE
};

struct departures {
    uint32_t count;
    char first[60]; /* the name of the first such program */
};

struct channel {
    char results_path[64]; /* of the arena or the ledger */
    /* A robust futex, which the kernel marks when the translator ends. A program marks it too, if
     * the translator does not answer. */
    uint32_t translator;
    struct departures departures[DEPARTURE_COUNT];
    uint32_t direct_vforks;     /* made by programs' own code, as Go's are, and not by a library */
    uint64_t seen_microseconds; /* of user time, in translated processes */
    uint32_t emulated_traits;   /* those of the instructions whose counts QEMU leaves in doubt */
    /* These are futexes too. A request adds to the doorbell. */
    uint32_t doorbell, translator_sleeps;
    uint32_t states[MAILBOXES], sleepers[MAILBOXES];
    /* The id of the thread that has each, so that the translator can free it if that one dies. */
    int32_t owners[MAILBOXES];
    struct mailbox mailboxes[MAILBOXES];
};
