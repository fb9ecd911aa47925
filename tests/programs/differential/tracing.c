/* Linked into the translator's runtime with --wrap=model_access, this notes what the model gets. */
#include "exact/model.h"
#include "layout.h"

__typeof__(model_access) __real_model_access;

void __wrap_model_access(struct thread *thread, struct site *site, uint64_t address, uint64_t size,
                         unsigned op, uint32_t weight)
{
    struct trace *trace = (struct trace *)TRACE;
    __real_model_access(thread, site, address, size, op, weight);
    if (!size || site->ip - CODE >= MAX_CODE_BYTES)
        return;
    if (trace->count < ARRAY_LENGTH(trace->accesses))
        trace->accesses[trace->count++] = (struct traced_access){site->ip, address, size, op};
    /* As if another thread shared its lines, a read does not earn a permit to write. */
    for (uint64_t line = address & -PERMIT_BYTES; line < address + size; line += PERMIT_BYTES)
        if (!(op & WRITES))
            revoke_permit(thread->permits, line, WRITES);
}
