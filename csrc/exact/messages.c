/* What the preloaded heap library and the feeds tell the model, besides accesses. */
#include "model.h"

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
