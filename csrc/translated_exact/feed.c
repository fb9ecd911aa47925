/* What the exact model learns from the runtime, besides accesses. */
#define _GNU_SOURCE
#include <string.h>

#include "../common/program.h"
#include "exact_feed.h"

enum { SEQUENCE_WORD_OFFSET = 8 }; /* of rseq_cs, in the kernel's struct rseq */
enum { RSEQ_UNREGISTER = 1 };

/* glibc has registered the first thread for restartable sequences, if it has these. */
__attribute__((weak)) extern const ptrdiff_t __rseq_offset;
__attribute__((weak)) extern const unsigned __rseq_size;
__attribute__((weak)) extern void *__libc_stack_end;

const char feed_variable[] = TRANSLATOR_VARIABLE "=";

bool feed_open(int file) { return model_open(file); }

bool feed_begin_process(void)
{
    if (!stopped)
        model_begin_process();
    return !stopped;
}

uint64_t feed_reserved_bytes(void) { return arena_bytes; }

void feed_give_up_memory(void) { give_up_memory(); }

void feed_before_clone(struct guest *parent, struct guest *child)
{
    if (child == parent)
        look_for_shared_memory(exact(parent)->thread);
}

bool feed_begin_thread(struct guest *guest)
{
    static bool is_first = true;
    struct exact_guest *own = exact(guest);
    if (guest->birth == BORN_AS_THREAD) {
        clear_tallies(guest);
        own->stack_top = guest->state.registers[RSP];
        if (is_first && &__libc_stack_end)
            own->stack_top = (uintptr_t)__libc_stack_end;
        own->sequence_word = 0;
    }
    if (is_first && &__rseq_size && __rseq_size)
        own->sequence_word = guest->state.fs_base + __rseq_offset + SEQUENCE_WORD_OFFSET;
    is_first = false;
    STORE(own->tallies, NULL);
    set_variant(guest, shape.permit_shift);
    own->thread = LOAD(stopped) ? NULL : thread_begin(own->stack_top);
    if (own->thread)
        own->thread->permits = permits_of(guest);
    return own->thread;
}

void feed_end_thread(struct guest *guest, bool exits)
{
    struct exact_guest *own = exact(guest);
    if (exits)
        forget_stack(guest->state.registers[RSP], own->stack_top);
    if (!own->thread)
        return;
    publish_tallies(guest);
    STORE(own->tallies, NULL);
    thread_end(own->thread);
    own->thread = NULL;
}

void *feed_leave(struct guest *guest, uint64_t ip) { return leave_for_good(guest, ip); }

bool feed_has_stopped(UNUSED struct guest *guest) { return LOAD(stopped); }

void feed_before_block(struct guest *guest)
{
    guest->state.permit_multiplier = shape.permit_multiplier;
    exact(guest)->just_begun = NULL;
}

void feed_after_waiting(struct guest *guest)
{
    struct thread *thread = exact(guest)->thread;
    if (thread->slot != LOAD(arena->slot)) {
        change_slot(thread);
        report_seen_time(); /* a process that is killed cannot do it at its end */
    }
}

bool feed_count_block(struct stop *stop, struct guest *guest)
{
    feed_after_waiting(guest);
    begin_sample(stop, guest);
    return true;
}

/* A tally joins its list at its first count. */
void feed_uncount_block(struct guest *guest)
{
    struct tally *tally = exact(guest)->just_begun;
    if (tally && !--tally->charged)
        STORE_RELEASE(exact(guest)->tallies, tally->next);
}

bool feed_before_syscall(struct guest *guest, long number, const uint64_t *arguments)
{
    exact(guest)->just_begun = NULL;
    model_before_syscall(exact(guest)->thread, number, arguments);
    return number == SYS_getpid && arguments[0] == HEAP_MAGIC;
}

void feed_after_syscall(struct guest *guest, long number, const uint64_t *arguments, long result)
{
    struct exact_guest *own = exact(guest);
    model_after_syscall(own->thread, number, arguments, result);
    if (number == SYSCALL_RSEQ && !result) {
        bool ends = arguments[2] & RSEQ_UNREGISTER;
        own->sequence_word = ends ? 0 : arguments[0] + SEQUENCE_WORD_OFFSET;
        revoke_permit(permits_of(guest), own->sequence_word & -PERMIT_BYTES, WRITES);
    }
}

void feed_finish_process(struct guest *guest, bool escapes)
{
    for (struct guest *each = LOAD_ACQUIRE(guests); each; each = each->next)
        publish_tallies(each);
    look_for_shared_memory(exact(guest)->thread);
    exact(guest)->is_escaping = escapes;
    if (escapes)
        FETCH_INCREMENT(arena->escapes);
}

void feed_after_failed_exec(struct guest *guest)
{
    if (exact(guest)->is_escaping)
        __atomic_fetch_sub(&arena->escapes, 1, __ATOMIC_RELAXED);
}

void *feed_resume(struct guest *guest) { return continue_at(guest, guest->ip); }

bool feed_takes_signal(UNUSED int signal, UNUSED siginfo_t *info, UNUSED ucontext_t *context)
{
    return false;
}

/* The model notes the mappings of its sites by itself. */
int32_t feed_note_mapping(UNUSED const struct mapping *mapping) { return 0; }

/* The preloaded heap library calls this, in translated code. feed_before_syscall knows the call. */
EXPORT void hwcount_heap_message(enum heap_message message, uint64_t address, uint64_t size)
{
    RAW_SYSCALL(SYS_getpid, HEAP_MAGIC, message, address, size);
}
