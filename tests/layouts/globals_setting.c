/* One thread advances a global clock. The others read a setting that is its neighbour, as
 * -fno-toplevel-reorder ensures. */
#include "layouts.h"

#include <stdatomic.h>

static _Alignas(64) atomic_long ticks;
static int log_level;

__attribute__((noipa)) static int logs(int level) { return level <= log_level; }

static long advance(uint64_t event, long steps)
{
    for (long i = 0; i < steps; i++) {
        event = scramble(event, 4);
        ticks++;
    }
    return event;
}

static long observe(uint64_t event, long steps)
{
    for (long i = 0; i < steps; i++) {
        event = scramble(event, 4);
        for (int part = 0; part < 4; part++)
            event += logs(event >> 3 * part & 7);
    }
    return event;
}

static long simulate(struct job job)
{
    return (job.id == 0 ? advance : observe)(seed_for(job.id), job.steps);
}

int main(int argc, char **argv)
{
    log_level = argc;
    run_threads(simulate, job_from(argc, argv, 8300000));
}
