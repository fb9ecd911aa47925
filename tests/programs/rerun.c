/* rerun [spin]: a fixed amount of false sharing. With "spin" the threads also keep in step. */
#include "corpus.h"

static _Alignas(LINE) long slots[2];
static struct {
    _Alignas(2 * LINE) volatile long done;
} progress[2];
static int spins;

static void *worker(void *arg) {
    long me = (long)arg;
    for (long done = 0; done < 6000000; done += 500) {
        for (int i = 0; i < 500; i++)
            __atomic_fetch_add(&slots[me], 1, __ATOMIC_RELAXED);
        if (spins)
            for (progress[me].done = done; progress[!me].done < done;)
                ;
    }
    return NULL;
}

int main(int argc, char **argv) {
    spins = argc > 1;
    corpus_run(worker, worker);
    puts("done");
}
