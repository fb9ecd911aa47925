/* True sharing: both threads take one test-and-test-and-set spin lock. */
#include "corpus.h"

#include <stdatomic.h>

static struct account {
    _Alignas(LINE) atomic_int lock;
    long balance;
} account;

static void *worker(void *arg) {
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++) {
            while (atomic_exchange(&account.lock, 1)) /* contended */
                while (atomic_load(&account.lock)) {} /* contended */
            account.balance++;                        /* contended */
            atomic_store_explicit(&account.lock, 0, memory_order_release); /* contended */
        }
    return arg;
}

int main(void) {
    corpus_run(worker, worker);
    return 0;
}
