/* A sharded set with random keys. Each shard's count is truly shared, but it also lies on a line
 * with those of three other shards. */
#include "layouts.h"

#include <stdatomic.h>

#define SHARDS 8

struct shard {
    atomic_long users;
    uint64_t salt;
};

static _Alignas(64) struct shard shards[SHARDS];

static long probe(struct job job)
{
    uint64_t key = seed_for(job.id), found = 0;
    for (long i = 0; i < job.steps; i++) {
        key = scramble(key, 1);
        struct shard *shard = &shards[key % SHARDS];
        shard->users++;
        found += scramble(key ^ shard->salt, 3) & 1;
        shard->users--;
    }
    return found;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < SHARDS; i++)
        shards[i].salt = seed_for(i);
    run_threads(probe, job_from(argc, argv, 3200000));
}
