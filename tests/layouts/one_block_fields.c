/* The conflict is between two fields of one heap block. The blocks round it are from the same call
 * and have no part in it. Always two threads. */
#include "layouts.h"

#include <stdatomic.h>

#define CHANNELS 4

struct channel {
    atomic_long uploaded;
    atomic_long downloaded;
};

static long transfer(struct job job)
{
    struct channel *channel = job.data;
    atomic_long *bytes = job.id == 0 ? &channel->uploaded : &channel->downloaded;
    uint64_t chunk = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        chunk = scramble(chunk, 6);
        *bytes += chunk % 4096;
    }
    return chunk;
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 6200000);
    struct channel *channels[CHANNELS];
    for (int i = 0; i < CHANNELS; i++) {
        struct channel *channel = malloc(sizeof *channel);
        channels[i] = memset(channel, 0, sizeof *channel);
    }
    job.threads = 2;
    job.data = channels[argc % CHANNELS];
    run_threads(transfer, job);
}
