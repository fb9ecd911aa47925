/* Records go round the threads, and each updates them in turn. In the control they stay put. */
#include "harness.h"

enum { FIELDS = 8 };

static struct record {
    ALONE long turn;
    struct {
        ALONE volatile long value;
    } fields[FIELDS];
} moving[MAX_THREADS], staying[MAX_THREADS];

void operate(const struct worker *worker, long operations)
{
    long first = worker->done / FIELDS;
    for (long turn = first; turn < first + operations / FIELDS; turn++) {
        struct record *record =
            worker->control ? &staying[worker->id] : &moving[(worker->id + turn) % worker->team];
        wait_for(&record->turn, turn);
        for (int field = 0; field < FIELDS; field++)
            record->fields[field].value += 1;
        __atomic_store_n(&record->turn, turn + 1, __ATOMIC_RELEASE);
    }
}
