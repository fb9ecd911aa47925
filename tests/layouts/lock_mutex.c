/* One mutex and the data it guards are in one line, which is where they belong. */
#include "layouts.h"

struct ledger {
    pthread_mutex_t lock;
    long entries;
    long balance;
};

static _Alignas(64) struct ledger ledger = {.lock = PTHREAD_MUTEX_INITIALIZER};

static long book(struct job job)
{
    uint64_t amount = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        amount = scramble(amount, 10);
        pthread_mutex_lock(&ledger.lock);
        ledger.entries++;
        ledger.balance += amount % 1000;
        pthread_mutex_unlock(&ledger.lock);
    }
    return amount;
}

int main(int argc, char **argv) { run_threads(book, job_from(argc, argv, 1400000)); }
