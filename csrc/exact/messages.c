/* What the preloaded heap library and the feeds tell the model, besides accesses. */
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

void model_message(enum heap_message message, uint64_t address, uint64_t size)
{
    if (message == HEAP_TABLE_IS_AT) {
        set_heap_table(address);
        return;
    }
    struct thread *thread = this_thread;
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

void model_remapped(uint64_t address, uint64_t size, bool shared)
{
    struct thread *thread = shared ? counted_thread() : this_thread;
    if (!thread || !enter(thread))
        return;
    if (shared || is_known_as_shared(address, size)) {
        end_slot(thread); /* its counts so far belong to the era that ends */
        review_shared_memory(thread, shared ? address : 0);
    }
    leave(thread);
}

/* This runs at a fork and at the end, for mappings that no feed has reported. */
void look_for_shared_memory(void)
{
    struct thread *thread = this_thread;
    if (enter(thread)) {
        review_shared_memory(thread, 0);
        leave(thread);
    }
}
