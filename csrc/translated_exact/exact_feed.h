/* The feed that passes translated code's accesses to the exact model. */
#pragma once
#include "../exact/model.h"
#include "../translated/feed.h"

struct exact_guest {
    struct thread *thread;
    struct tally *tallies;    /* of the blocks that it has run */
    struct tally *just_begun; /* the block that it has been counted as running, but has not run */
    uint32_t sample_weight;
    bool is_escaping; /* it is in an exec of a program that will not be translated */
    uint64_t stack_top;
    uint64_t sequence_word; /* the address that would start a restartable sequence, or 0 */
};
_Static_assert(sizeof(struct exact_guest) <= sizeof((struct guest *)0)->feed, "it has room");

INLINE struct exact_guest *exact(struct guest *guest) { return (struct exact_guest *)guest->feed; }

#pragma GCC visibility push(hidden)
void begin_sample(struct stop *stop, struct guest *guest);
/* Brings the totals of a thread's sites up to date. Any thread may call it, at any time. */
void publish_tallies(struct guest *guest);
#pragma GCC visibility pop
