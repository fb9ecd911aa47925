/* A sharded map with random keys, and a spin lock in each shard. Four shards fill a line. */
#include "layouts.h"

#include <stdatomic.h>

#define SHARDS 16

struct bucket {
    atomic_int locked;
    int entries;
    uint64_t digest;
};

static _Alignas(64) struct bucket buckets[SHARDS];

static long insert(struct job job)
{
    uint64_t key = seed_for(job.id);
    unsigned turns = 0;
    for (long i = 0; i < job.steps; i++) {
        key = scramble(key, 1);
        struct bucket *bucket = &buckets[key % SHARDS];
        while (atomic_exchange_explicit(&bucket->locked, 1, memory_order_acquire))
            keep_waiting(&turns);
        bucket->entries++;
        bucket->digest = scramble(bucket->digest ^ key, 4);
        atomic_store_explicit(&bucket->locked, 0, memory_order_release);
    }
    return key;
}

int main(int argc, char **argv) { run_threads(insert, job_from(argc, argv, 3800000)); }
