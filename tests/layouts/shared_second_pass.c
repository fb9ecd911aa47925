/* All threads add to one counter. Its name and its function's contain "cond_", yet it is no
 * condition variable. */
#include "layouts.h"

#include <stdatomic.h>

static _Alignas(64) atomic_long second_pass_matches;

static long second_pass(struct job job)
{
    uint64_t word = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        word = scramble(word, 4);
        second_pass_matches += word & 1;
    }
    return word;
}

int main(int argc, char **argv) { run_threads(second_pass, job_from(argc, argv, 7000000)); }
