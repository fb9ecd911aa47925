/* A plugin for qemu-user that feeds the counting model. Each of the program's threads is one of
 * QEMU's, and its addresses are QEMU's own. The program may be for another machine than QEMU.
 *
 * A block adds its mix to the ledger as it begins, so a process that is killed loses nothing. */
#pragma once
#include "../counts/calls.h"
#include "../counts/counting.h"
#include "../emulated/qemu.h"
#include "../translated/channel.h"

struct instruction {
    uint64_t ip;
    uint32_t number; /* among all that the process has decoded */
    int32_t mapping;
    struct decoded_instruction decoded;
};

/* What QEMU translates in one piece. Only its last instruction can be a branch. */
struct block {
    uint64_t totals[MIX_KINDS];
    uint64_t ip;
    /* If the next block begins here, the last instruction was a branch that was not taken, or a
     * string instruction that QEMU repeats. It is 0 for any other. */
    uint64_t telling_ip;
    struct block *next_in_bucket;
    uint32_t count, size;
    struct instruction instructions[]; /* a copy of the code follows them */
};

/* A thread's records of one instruction, if the ledger keeps places. */
struct place {
    struct counted_instruction *runs; /* of the block that begins with it, in a row */
    struct counted_events *events;
};

/* How far a string instruction or a gather has come. */
struct progress {
    unsigned accesses;
    uint64_t latest[2]; /* the lines that a string has reached, each with an op in its low bits */
};

/* It is never freed. A later thread takes it over, and adds to the same places. */
struct thread {
    uint64_t *counts;    /* those of its record, or NULL while it is not counted */
    uint64_t telling_ip; /* of `latest_block` */
    const struct block *latest_block;
    struct core *core;
    uint64_t permit_mask;
    uint32_t blocks_until_clearing;
    uint64_t updated; /* the address that an update has read, and has yet to write */
    struct progress progress;
    bool is_repeating;    /* the string instruction that comes next has already begun */
    struct place *places; /* by the numbers of instructions */
    size_t place_count;
    struct counted_thread *record;
    int tid; /* in its own namespace */
    bool is_in_use;
    struct thread *next;
    struct permits permits;
};

struct code_range {
    uint64_t start, end;
    int32_t mapping; /* the ledger's number for it */
    bool is_own;     /* it belongs to one of hwcount's libraries */
};

#pragma GCC visibility push(hidden)
/* plugin.c */
extern struct channel *channel;
extern enum departure departure;
/* Tells hwcount that a part of this process is not counted. */
void depart(enum departure reason);

/* threads.c */
extern THREAD_LOCAL struct thread *this_thread; /* NULL until it has begun */
/* Returns NULL if there is no memory. */
struct thread *begin_thread(void);
void end_thread(void);
/* The calling thread has just started this one. */
void note_child(int tid);
void begin_process(void);
void set_finished(bool is_finished);

/* ranges.c */
struct code_range range_at(uint64_t ip);
void forget_ranges(uint64_t start, uint64_t size);
void reset_ranges(void);

/* blocks.c */
/* Returns what the decoder says of one of QEMU's blocks, or NULL if it cannot be counted. */
struct block *describe_block(void *qemu_block, int32_t mapping);

/* runs.c */
void watch_runs(void *qemu_block, struct block *block);

/* accesses.c */
void watch_accesses(void *qemu_instruction, struct instruction *instruction);

/* places.c */
void add_run_to_places(struct thread *thread, const struct block *block);
void add_events_to_place(struct thread *thread, const struct instruction *at, uint32_t events);
void drop_places(struct thread *thread);

/* requests.c */
void answer_call(struct model_call *call);
#pragma GCC visibility pop

INLINE struct thread *calling_thread(void)
{
    return LIKELY(this_thread) ? this_thread : begin_thread();
}

INLINE void count_events(struct thread *thread, const struct instruction *at, uint32_t events)
{
    add_events(thread->counts, 0, events);
    if (UNLIKELY(ledger->keeps_places) && events)
        add_events_to_place(thread, at, events);
}
