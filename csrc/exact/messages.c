/* What the preloaded heap library and the feeds tell the model, besides accesses. */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "model.h"

/* Marks the thread as inside the model. Returns false if it is there already, or is not counted. */
static bool enter(struct thread *thread)
{
    if (!thread->number || thread->busy || LOAD(stopped))
        return false;
    thread->busy = true;
    SIGNAL_FENCE();
    return true;
}

static void leave(struct thread *thread)
{
    SIGNAL_FENCE();
    thread->busy = false;
}

void model_message(struct thread *thread, enum heap_message message, uint64_t address,
                   uint64_t size)
{
    if (message == HEAP_TABLE_IS_AT) {
        set_heap_table(address);
        return;
    }
    if (!arena->magic || thread->busy || LOAD(stopped))
        return;
    /* Threads that have not begun share one stand-in, which must not be written to. */
    bool has_begun = thread->number;
    if (has_begun)
        thread->busy = true;
    model_forget(address, size);
    if (message == HEAP_UNMAPPED)
        forget_mappings(address, size);
    if (has_begun) {
        thread->last_heap_block.size = 0;
        thread->busy = false;
    }
}

void model_remapped(struct thread *thread, uint64_t address, uint64_t size, bool shared)
{
    if (!enter(thread))
        return;
    if (shared || is_known_as_shared(address, size)) {
        end_slot(thread); /* its counts so far belong to the era that ends */
        review_shared_memory(thread, shared ? address : 0);
    }
    leave(thread);
}

/* This runs at a fork and at the end, for mappings that no feed has reported. */
void look_for_shared_memory(struct thread *thread)
{
    if (enter(thread)) {
        review_shared_memory(thread, 0);
        leave(thread);
    }
}

void model_before_syscall(struct thread *thread, long number, const uint64_t *arguments)
{
    if (number == SYS_getpid && arguments[0] == HEAP_MAGIC)
        model_message(thread, arguments[1], arguments[2], arguments[3]);
    else if (number == SYS_munmap)
        model_message(thread, HEAP_UNMAPPED, arguments[0], arguments[1]);
    else if (number == SYS_mmap || number == SYS_mprotect)
        forget_mappings(arguments[0], arguments[1]);
}

void model_after_syscall(struct thread *thread, long number, const uint64_t *arguments, long result)
{
    if (result < 0)
        return;
    if (number == SYS_mmap)
        model_remapped(thread, result, arguments[1], arguments[3] & MAP_SHARED);
    else if (number == SYS_shmat)
        model_remapped(thread, result, 1, true);
    else if (number == SYS_munmap)
        model_remapped(thread, arguments[0], arguments[1], false);
    else if (number == SYS_mremap || number == SYS_shmdt)
        model_remapped(thread, arguments[0], 1, false);
}
