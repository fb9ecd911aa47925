/* Requests to the counting model, from inside the process that it counts. */
#pragma once
#include <stddef.h>

#include "../counts/calls.h"

/* Loads the library with which this process can model itself. Returns NULL, or why it cannot. */
const char *hwc_model_load(const char *path);
/* Returns the call's result, which is UNANSWERED if nothing has answered. */
int hwc_model_call(struct model_call *call);
int hwc_model_request(enum model_request request);
/* These two go round hwcount's own work. The second takes what the first returned. */
int hwc_model_pause(void);
void hwc_model_resume(int was_paused);
/* Call it in a process that may have been started under the model. */
void hwc_model_expect(void);

/* A copy of the ledger's threads. */
struct hwc_snapshot {
    struct counted_thread *threads;
    size_t count;
    int32_t departure; /* as in a struct model_call */
};

/* A block's hold on the model. Taking it twice, or releasing it twice, does no harm. The snapshots
 * let Python work out the counts later, when it runs natively again. */
struct hwc_hold {
    struct model_settings settings;
    int32_t pid; /* of the process that has taken it, or 0 */
    struct hwc_snapshot at_start, latest;
};
/* If this brings the calling thread into the model, it leaves the thread paused. */
int hwc_hold_take(struct hwc_hold *hold);
/* Renews `latest`, if the hold is taken. Releasing does so too. */
void hwc_hold_read(struct hwc_hold *hold);
void hwc_hold_release(struct hwc_hold *hold);
/* Releases it, and frees its snapshots. */
void hwc_hold_close(struct hwc_hold *hold);
