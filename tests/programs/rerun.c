/* rerun [spin]: a fixed amount of false sharing. With "spin" the threads also keep in step. */
#include "corpus.h"

static _Alignas(LINE) long slots[2];
static int spins;

static void *worker(void *arg) {
    long me = (long)arg;
    for (long i = 0; i < (spins ? 1000000 : 6000000); i++) {
        __atomic_fetch_add(&slots[me], 1, __ATOMIC_RELAXED);
        while (spins && i % 64 == 0 && __atomic_load_n(&slots[!me], __ATOMIC_RELAXED) < i)
            ;
    }
    return NULL;
}

int main(int argc, char **argv) {
    spins = argc > 1;
    corpus_run(worker, worker);
    puts("done");
}
