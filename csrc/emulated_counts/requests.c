/* Answering hwcount's code inside the program. See csrc/counts/calls.h. */
#include <errno.h>
#include <string.h>

#include "emulated_counts.h"

static int set_paused(struct thread *thread, bool is_paused)
{
    bool was_paused = !thread->counts;
    thread->counts = is_paused ? NULL : thread->record->counts;
    return was_paused;
}

/* The model runs from start to end as hwcount set it up. A hold that wants more of the caches would
 * read 0 for what is not modelled. Branches that are not taken are always counted. */
static bool is_modelled(const struct model_settings *wanted)
{
    const struct model_settings *present = &ledger->settings;
    if (!(wanted->parts & MODELS_L1))
        return true;
    return !(wanted->parts & ~present->parts & ~MODELS_BRANCHES) &&
           !memcmp(&present->l1, &wanted->l1, sizeof wanted->l1) &&
           !memcmp(&present->l2, &wanted->l2, sizeof wanted->l2);
}

static int carry_out(struct thread *thread, const struct model_call *call)
{
    switch (call->request) {
    case MODEL_PAUSE: return set_paused(thread, true);
    case MODEL_RESUME: return set_paused(thread, false);
    case MODEL_READ:
        memcpy(call->counts, thread->record->counts, sizeof thread->record->counts);
        return 0;
    case MODEL_FIND_TRANSLATOR: return true; /* so that the program starts none of its own */
    case MODEL_HOLD: return is_modelled(call->settings) ? 0 : -EBUSY;
    case MODEL_RELEASE:
    case MODEL_END_LINGERING:
    case MODEL_PUBLISH: return 0;
    default: return -EINVAL;
    }
}

void answer_call(struct model_call *call)
{
    struct thread *thread = calling_thread();
    call->result = thread ? carry_out(thread, call) : -ENOMEM;
    call->departure = LOAD(departure);
    call->ledger = ledger;
}
