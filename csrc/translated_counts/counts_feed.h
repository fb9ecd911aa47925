/* The feed that counts the instruction mix of translated code, and passes its accesses to the
 * counting model. It is preloaded into a command, or loaded by a process that models itself. */
#pragma once
#include "../counts/calls.h"
#include "../counts/counting.h"
#include "../translated/feed.h"

struct counted_guest {
    int lock;                  /* over `tallies`, and the counts of the mix in `record` */
    struct mix_tally *tallies; /* of the blocks that it has run since it last settled them */
    struct mix_tally
        *just_begun; /* the block that it has been counted as running, but has not run */
    struct counted_thread *record;
    const struct counted_thread *parent;
    struct core *core; /* it is made when the thread first needs it */
    uint32_t stamp;    /* its variant, and the epoch */
    bool is_paused, is_waiting, is_leaving, is_escaping;
    bool is_restarting; /* a summons has interrupted its system call, and put it back before that */
    bool has_begun_operand; /* of the access that is being passed to the model */
};
_Static_assert(sizeof(struct counted_guest) <= sizeof((struct guest *)0)->feed, "it has room");

INLINE struct counted_guest *counted(struct guest *guest)
{
    return (struct counted_guest *)guest->feed;
}

#pragma GCC visibility push(hidden)
/* feed.c */
extern bool is_command; /* hwcount started this process, and it is modelled from start to end */

/* tallies.c */
/* Brings every thread's record up to date. */
void publish_all_tallies(void);
/* Does so for the calling thread, and makes each block stop when it next runs. */
void settle_tallies(struct guest *guest);

/* holds.c */
void reset_holds(void);
void add_member(void);
/* Returns whether that was the last translated thread. */
bool remove_member(void);
/* These three count the work that is done while the model lingers. The last ends the modelling
 * once there has been enough, and returns whether it has. */
void note_new_block(void);
void note_string(struct guest *guest, uint64_t bytes);
bool has_lingered_enough(struct guest *guest, uint64_t instructions);
/* Makes the calling thread a guest, with its signals blocked. Returns NULL if it cannot. */
struct guest *join(void);
void answer_call(struct guest *guest, struct model_call *call);

/* sequences.c */
bool begins_restartable_sequence(uint64_t block_start, const struct block_mix *mix);

/* summons.c */
/* Interrupts each of the process's other threads until `has_come` holds for it, or it proves to be
 * out of reach. An interrupted thread joins or leaves, whichever is due. */
void summon_threads(bool has_come(int tid));
/* Call it just before signals are let in. Returns where the thread goes on, which is after the call
 * that it was to restart at `ip` if a signal has come meanwhile. */
uint64_t settle_restart(struct guest *guest, uint64_t ip);
#pragma GCC visibility pop
