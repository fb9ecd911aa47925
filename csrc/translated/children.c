/* New threads and processes. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>

#include "feed.h"

static uint64_t clone_flags(long number, const uint64_t *arguments)
{
    if (number == SYS_fork)
        return 0;
    if (number == SYS_vfork)
        return CLONE_VM | CLONE_VFORK;
    if (number == SYS_clone)
        return arguments[0];
    /* They come first in clone3's structure. If that cannot be read, the call will fail. */
    return can_read(arguments[0]) ? *(const uint64_t *)arguments[0] : 0;
}

/* The locks keep the other threads from leaving the child with something half changed. */
static long fork_process(struct guest *guest)
{
    feed_before_clone(guest, guest);
    guest->birth = BORN_BY_FORK;
    model_lock(&code_lock);
    model_lock(&actions_lock);
    long result = clone_guest(guest);
    model_unlock(&actions_lock);
    model_unlock(&code_lock);
    return result;
}

static long share_memory_with(struct guest *child, const struct guest *parent, enum birth birth)
{
    memcpy(child->state.registers, parent->state.registers, sizeof child->state.registers);
    child->status_flags = parent->status_flags;
    child->other_flags = parent->other_flags;
    child->deferred = parent->deferred;
    child->next_ip = parent->next_ip;
    child->birth = birth;
    long result = clone_guest(child);
    if (result < 0 || birth == BORN_BY_VFORK)
        STORE_RELEASE(child->tid, NO_THREAD);
    return result;
}

void *handle_clone(struct guest *guest, long number, const uint64_t *arguments)
{
    uint64_t flags = clone_flags(number, arguments);
    defer_all_signals(guest);
    if (!(flags & CLONE_VM))
        return finish_syscall(guest, fork_process(guest));
    /* Another process in this memory could be killed while it holds one of the runtime's locks. */
    if (!(flags & (CLONE_THREAD | CLONE_VFORK)))
        return leave_before_call(guest, DEPARTED_SHARED_ADDRESS_SPACE);
    struct guest *child = claim_guest();
    if (!child)
        return leave_before_call(guest, DEPARTED_NO_MEMORY);
    enum birth birth = flags & CLONE_VFORK ? BORN_BY_VFORK : BORN_AS_THREAD;
    /* Its exec will be neither translated nor, most likely, made through the launch library. */
    if (birth == BORN_BY_VFORK && is_program_code(guest->ip))
        FETCH_INCREMENT(channel->direct_vforks);
    feed_before_clone(guest, child);
    return finish_syscall(guest, share_memory_with(child, guest, birth));
}

/* Such a child runs natively for the little that it may do before its exec. */
static void *start_after_vfork(struct guest *child)
{
    RAW_SYSCALL(SYS_arch_prctl, ARCH_SET_GS, child);
    child->state.registers[RAX] = 0;
    return with_signals(child, child->next_ip, (void *)child->next_ip);
}

static void start_after_fork(struct guest *child)
{
    model_unlock(&actions_lock);
    model_unlock(&code_lock);
    forget_other_guests(child);
    feed_begin_process();
    restart_seen_time();
}

void *start_child(struct guest *child)
{
    if (child->birth == BORN_BY_VFORK)
        return start_after_vfork(child);
    if (child->birth == BORN_BY_FORK)
        start_after_fork(child);
    become_guest(child); /* if it fails the feed has stopped, and so the child will leave */
    return finish_syscall(child, 0);
}
