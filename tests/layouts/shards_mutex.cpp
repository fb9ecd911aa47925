// A sharded cache with random keys, and a mutex in each shard. Shards straddle the lines.
#include "layouts.h"

#include <mutex>

constexpr int shard_count = 32;

struct Shard {
    std::mutex lock;
    uint64_t newest = 0;
};

alignas(64) static Shard cache[shard_count];

static long store(job job)
{
    uint64_t key = seed_for(job.id), evicted = 0;
    for (long i = 0; i < job.steps; i++) {
        key = scramble(key, 2);
        Shard &shard = cache[key % shard_count];
        std::lock_guard<std::mutex> held(shard.lock);
        evicted += shard.newest;
        shard.newest = key;
    }
    return evicted;
}

int main(int argc, char **argv) { run_threads(store, job_from(argc, argv, 3400000)); }
