// Every look-up reads a table's pointer and mask, and one in 16 counts a miss beside them. The
// counter is truly shared, but most of the transfers are the readers'.
#include "layouts.h"

#include <atomic>

struct alignas(64) Table {
    const uint32_t *slots;
    uint64_t mask;
    std::atomic<long> misses;

    __attribute__((noipa)) uint32_t find(uint64_t key) const { return slots[key & mask]; }
};

static Table table;

static long look_up(job job)
{
    uint64_t key = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        key = scramble(key, 1) + table.find(key);
        if (i % 16 == 0)
            table.misses++;
    }
    return key;
}

int main(int argc, char **argv)
{
    static const uint32_t slots[256] = {3, 1, 4, 1, 5};
    table.slots = slots;
    table.mask = 255;
    run_threads(look_up, job_from(argc, argv, 20000000));
}
