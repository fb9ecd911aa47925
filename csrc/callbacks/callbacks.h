/* What the compiled and the emulated feed share. Both get a call for each access, on the thread
 * that makes it, with the C library at hand. */
#pragma once
#include "../exact/model.h"

#pragma GCC visibility push(hidden)
/* threads.c */
/* It is never NULL. Until the thread begins, and after it ends, its number is 0. */
extern THREAD_LOCAL struct thread *this_thread;
extern bool follows_frames;
/* Returns false unless hwcount is running the program. */
bool model_start(void);
/* Returns NULL if memory has run out. */
struct thread *begin_with_callbacks(uintptr_t stack_top);
/* Returns this thread, which it begins if need be, or NULL if accesses are not being counted. */
struct thread *counted_thread(void);
/* Call it if the access that a signal may have interrupted will not be resumed. */
void abandon_access(void);

/* locks.c */
void model_unlock_all(void);

/* sites.c */
void access_slowly(uint64_t ip, uint64_t address, uint64_t size, unsigned op);
#pragma GCC visibility pop

/* Calls to the compiled feed lie at least 8 bytes apart; the emulator's instructions do not. */
#ifndef SITE_SHIFT
#define SITE_SHIFT 3
#endif

INLINE struct site **site_bucket(struct thread *thread, uint64_t ip)
{
    return &thread->sites[(ip >> SITE_SHIFT) % SITE_BUCKETS];
}

/* Counts an access of the calling thread, of up to PERMIT_BYTES. These feeds know no basic blocks,
 * so even a hit must add to its instruction's total, which it does by using up a credit. */
INLINE void access_quickly(uint64_t ip, uint64_t address, uint64_t size, unsigned op)
{
    struct thread *thread = this_thread;
    struct site *site = *site_bucket(thread, ip);
    if (LIKELY(is_permitted(thread->permits, address, size, op) && site->ip == ip && site->credit))
        site->credit--;
    else
        access_slowly(ip, address, size, op);
}
