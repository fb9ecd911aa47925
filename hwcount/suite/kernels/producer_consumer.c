/* Each thread fills a mailbox that its neighbour empties. In the control it empties its own. */
#include "harness.h"

enum { MESSAGES = 8 };

static struct mailbox {
    ALONE long full;
    struct {
        ALONE volatile long value;
    } messages[MESSAGES];
} mailboxes[MAX_THREADS];

void operate(const struct worker *worker, long operations)
{
    struct mailbox *out = &mailboxes[worker->id];
    struct mailbox *in = worker->control ? out : &mailboxes[(worker->id + 1) % worker->team];
    for (long done = 0; done < operations; done += MESSAGES) {
        wait_for(&out->full, 0);
        for (int message = 0; message < MESSAGES; message++)
            out->messages[message].value = done;
        __atomic_store_n(&out->full, 1, __ATOMIC_RELEASE);
        wait_for(&in->full, 1);
        for (int message = 0; message < MESSAGES; message++)
            keep(in->messages[message].value);
        __atomic_store_n(&in->full, 0, __ATOMIC_RELEASE);
    }
}
