/* What the preloaded heap library and the feeds tell the model, besides accesses. */
#include "model.h"

static bool enter(struct thread *thread)
{
    if (!thread->number || thread->busy || LOAD(stopped))
        return false;
    thread->busy = true;
    IN_ORDER();
    return true;
}

static void leave(struct thread *thread)
{
    IN_ORDER();
    thread->busy = false;
}

void model_message(enum heap_message message, uint64_t address, uint64_t size)
{
    struct thread *thread = self;
    if (message == HEAP_TABLE_IS_AT) {
        set_heap_table(address);
    } else if (arena->magic && !thread->busy && !LOAD(stopped)) {
        bool known = thread->number;
        if (known)
            thread->busy = true;
        model_forget(address, size);
        if (message == HEAP_UNMAPPED)
            forget_mappings(address, size);
        if (known) {
            thread->last_seen.size = 0;
            thread->busy = false;
        }
    }
}

void model_remapped(uint64_t address, uint64_t size, bool shared)
{
    struct thread *thread = shared ? current_thread() : self;
    if (!thread || !enter(thread))
        return;
    if (shared || is_known_as_shared(address, size)) {
        end_slot(thread); /* its counts so far belong to the era that ends */
        review_shared_memory(thread, shared ? address : 0);
    }
    leave(thread);
}

/* At a fork and at the end, for mappings that no feed told of. */
void look_for_shared_memory(void)
{
    struct thread *thread = self;
    if (enter(thread)) {
        review_shared_memory(thread, 0);
        leave(thread);
    }
}
