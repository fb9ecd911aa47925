/* All threads add to the same two totals. Parting them gives each thread two lines to fetch. */
#include "layouts.h"

#include <stdatomic.h>

struct totals {
    atomic_long calls;
    atomic_long microseconds;
};

static _Alignas(64) struct totals totals;

static long call(struct job job)
{
    uint64_t reply = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        reply = scramble(reply, 20);
        totals.calls++;
        totals.microseconds += reply % 200;
    }
    return reply;
}

int main(int argc, char **argv) { run_threads(call, job_from(argc, argv, 2700000)); }
