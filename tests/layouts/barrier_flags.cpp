// A spin barrier in which each thread announces its round in its own element, and reads all the
// others. It looks like an array of private counters, but no element is private.
#include "layouts.h"

#include <atomic>

struct Arrival {
    std::atomic<long> round;
};

alignas(64) static Arrival arrivals[MAX_THREADS];

static long iterate(job job)
{
    uint64_t value = seed_for(job.id);
    for (long round = 1; round <= job.steps; round++) {
        value = scramble(value, 10);
        arrivals[job.id].round.store(round, std::memory_order_release);
        for (int other = 0; other < job.threads; other++)
            for (unsigned turns = 0; arrivals[other].round < round;)
                keep_waiting(&turns);
    }
    return value;
}

int main(int argc, char **argv) { run_threads(iterate, job_from(argc, argv, 1300000)); }
