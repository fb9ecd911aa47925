#define _GNU_SOURCE
#include "model_calls.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../common/compiler.h"
#include "../translated/channel.h"

static void (*call_natively)(struct model_call *call);
static bool may_be_modelled;

void hwc_model_expect(void) { STORE(may_be_modelled, true); }

const char *hwc_model_load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    void *entry = library ? dlsym(library, "hwcount_model_call") : NULL;
    if (!entry)
        return dlerror();
    STORE(call_natively, (void (*)(struct model_call *))entry);
    hwc_model_expect();
    return NULL;
}

int hwc_model_call(struct model_call *call)
{
    call->result = UNANSWERED;
    call->departure = NO_DEPARTURE;
    if (LOAD(may_be_modelled))
        ASK_MODEL(call);
    if (call->result == UNANSWERED && call->request >= MODEL_FIND_TRANSLATOR && LOAD(call_natively))
        LOAD(call_natively)(call);
    return call->result;
}

int hwc_model_request(enum model_request request)
{
    return hwc_model_call(&(struct model_call){.request = request});
}

int hwc_model_pause(void) { return hwc_model_request(MODEL_PAUSE) == 1; }

void hwc_model_resume(int was_paused)
{
    if (!was_paused)
        hwc_model_request(MODEL_RESUME);
}

static void take_snapshot(struct hwc_snapshot *snapshot)
{
    struct model_call call = {.request = MODEL_PUBLISH};
    hwc_model_call(&call);
    snapshot->count = 0;
    snapshot->departure = call.departure;
    if (call.result || call.departure != NO_DEPARTURE)
        return;
    const struct ledger_array *array = &call.ledger->arrays[TABLE_THREADS];
    size_t count = MIN(LOAD(array->taken), array->room), bytes = count * sizeof *snapshot->threads;
    struct counted_thread *threads = realloc(snapshot->threads, bytes);
    if (!threads) {
        snapshot->departure = DEPARTED_NO_MEMORY;
        return;
    }
    snapshot->threads = memcpy(threads, (const char *)call.ledger + array->offset, bytes);
    snapshot->count = count;
}

int hwc_hold_take(struct hwc_hold *hold)
{
    if (hold->pid == getpid())
        return 0;
    hwc_model_request(MODEL_END_LINGERING); /* so that the caches start empty */
    struct model_call call = {.request = MODEL_HOLD, .settings = &hold->settings};
    if (hwc_model_call(&call) < 0)
        return call.result;
    hold->pid = getpid();
    take_snapshot(&hold->at_start);
    return 0;
}

void hwc_hold_read(struct hwc_hold *hold)
{
    if (hold->pid == getpid())
        take_snapshot(&hold->latest);
}

void hwc_hold_release(struct hwc_hold *hold)
{
    hwc_hold_read(hold);
    if (__atomic_exchange_n(&hold->pid, 0, __ATOMIC_RELAXED) != getpid())
        return;
    hwc_model_request(MODEL_RELEASE);
    hwc_model_request(MODEL_END_LINGERING);
}

void hwc_hold_close(struct hwc_hold *hold)
{
    hwc_hold_release(hold);
    free(hold->at_start.threads);
    free(hold->latest.threads);
}
