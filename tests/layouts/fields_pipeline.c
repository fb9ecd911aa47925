/* A producer and a consumer keep their own statistics in one struct. Always two threads. */
#include "layouts.h"

#include <stdatomic.h>

struct pipeline {
    atomic_long produced;
    atomic_long bytes_in;
    atomic_long consumed;
    atomic_long bytes_out;
};

static _Alignas(64) struct pipeline pipeline;

static long stage(struct job job)
{
    uint64_t message = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        message = scramble(message, 8);
        if (job.id == 0) {
            pipeline.produced++;
            pipeline.bytes_in += message % 512;
        } else {
            pipeline.consumed++;
            pipeline.bytes_out += message % 512;
        }
    }
    return message;
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 3300000);
    job.threads = 2;
    run_threads(stage, job);
}
