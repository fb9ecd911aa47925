/* Each thread has a small heap block of its own, and malloc packs them. Main skips blocks until
 * the first two are in one line. */
#include "layouts.h"

#include <stdatomic.h>

struct account {
    atomic_long balance;
};

static struct account *open_account(void)
{
    struct account *account = malloc(sizeof *account);
    account->balance = 0;
    return account;
}

static long trade(struct job job)
{
    struct account *account = ((struct account **)job.data)[job.id];
    uint64_t order = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        order = scramble(order, 6);
        account->balance += order % 100;
    }
    return account->balance;
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 5700000);
    struct account *accounts[MAX_THREADS];
    for (int id = 0; id < job.threads;) {
        accounts[id] = open_account();
        id += id > 0 || (uintptr_t)accounts[0] % 64 < 32;
    }
    job.data = accounts;
    run_threads(trade, job);
}
