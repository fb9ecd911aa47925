/* Each thread checksums pages of its own, and stores to a packed array once for each page. */
#include "layouts.h"

#define WORDS 1024

struct status {
    volatile uint64_t checksum;
};

static _Alignas(64) struct status statuses[MAX_THREADS];

__attribute__((noipa)) static uint64_t checksum(const uint64_t *page, uint64_t sum)
{
    for (int i = 0; i < WORDS; i++)
        sum = sum * 31 + page[i];
    return sum;
}

static long verify(struct job job)
{
    uint64_t page[WORDS], sum = 0;
    for (int i = 0; i < WORDS; i++)
        page[i] = seed_for(i);
    for (long i = 0; i < job.steps; i++) {
        sum = checksum(page, sum);
        statuses[job.id].checksum = sum;
    }
    return sum;
}

int main(int argc, char **argv) { run_threads(verify, job_from(argc, argv, 260000)); }
