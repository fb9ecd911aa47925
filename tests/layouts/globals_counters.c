/* Two threads count in two globals that are neighbours. -fno-toplevel-reorder keeps them so. */
#include "layouts.h"

#include <stdatomic.h>

static _Alignas(64) atomic_long lines_parsed;
static atomic_long rows_written;

static long parse(uint64_t text, long steps)
{
    for (long i = 0; i < steps; i++) {
        text = scramble(text, 6);
        lines_parsed++;
    }
    return text;
}

static long write_rows(uint64_t text, long steps)
{
    for (long i = 0; i < steps; i++) {
        text = scramble(text, 6);
        rows_written++;
    }
    return text;
}

static long convert(struct job job)
{
    return (job.id == 0 ? parse : write_rows)(seed_for(job.id), job.steps);
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 6000000);
    job.threads = 2;
    run_threads(convert, job);
}
