/* One thread counts requests beside the limits that the others only read. */
#include "layouts.h"

#include <stdatomic.h>

struct service {
    long smallest;
    long largest;
    atomic_long requests;
};

static _Alignas(64) struct service service = {.smallest = 16, .largest = 900};

__attribute__((noipa)) static int allowed(long size)
{
    return (size >= service.smallest) & (size <= service.largest);
}

static long admit(uint64_t request, long steps)
{
    for (long i = 0; i < steps; i++) {
        request = scramble(request, 4);
        service.requests++;
    }
    return request;
}

static long validate(uint64_t request, long steps)
{
    for (long i = 0; i < steps; i++) {
        request = scramble(request, 4);
        for (int part = 0; part < 4; part++)
            request += allowed(request >> 10 * part & 1023);
    }
    return request;
}

static long serve(struct job job)
{
    return (job.id == 0 ? admit : validate)(seed_for(job.id), job.steps);
}

int main(int argc, char **argv) { run_threads(serve, job_from(argc, argv, 7100000)); }
