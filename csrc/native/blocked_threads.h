/* Where threads are blocked. They give no samples then, so /proc is asked for their registers. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "inspector.h"

enum { THREAD_SLOTS = 1024 };

/* The threads that are worth a look. It starts as zeros, and forgets a thread on a collision. */
struct blocked_threads {
    struct candidate {
        uint32_t pid, tid; /* `tid` is 0 in an empty slot */
        bool until_found;  /* or else it gets just one look */
    } candidates[THREAD_SLOTS];
    size_t next;
    uint64_t found;
};

/* What is left of a round. */
struct allowance {
    int slots, looks;
};

void blocked_threads_add(struct blocked_threads *threads, struct candidate candidate);
/* Ever more rounds get no looks as the finds add up, which bounds the spool. */
struct allowance blocked_threads_allowance(const struct blocked_threads *threads, uint64_t round);
/* Looks at the next candidates, while the round lasts, until one is blocked. Returns the length of
 * its record, or 0 if there is none. */
size_t blocked_threads_next(struct blocked_threads *threads, struct allowance *round,
                            struct hwc_blocked_record *record);
