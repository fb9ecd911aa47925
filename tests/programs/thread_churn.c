/* Twenty threads are always alive, each soon handing over to a successor. For each byte of input,
 * the twenty of that moment touch 500 pages each; then a byte of output says so. */
#define main unused_main
#include "toucher.c"
#undef main
#include <semaphore.h>
#include <stdatomic.h>

enum { CHAINS = 20 };
static atomic_int wanted[CHAINS];
static sem_t done;

static void start(long chain);

static void *link_of_chain(void *argument) {
    long chain = (long)argument;
    for (int turn = 0; turn < 100 + 7 * chain; turn++) {
        usleep(1000);
        if (atomic_exchange(&wanted[chain], 0)) {
            touch(500);
            sem_post(&done);
        }
    }
    start(chain);
    return NULL;
}

static void start(long chain) {
    pthread_t thread;
    pthread_create(&thread, NULL, link_of_chain, (void *)chain);
    pthread_detach(thread);
}

int main(void) {
    sem_init(&done, 0, 0);
    for (long chain = 0; chain < CHAINS; chain++)
        start(chain);
    for (char byte; read(0, &byte, 1) == 1;) {
        for (int chain = 0; chain < CHAINS; chain++)
            wanted[chain] = 1;
        for (int chain = 0; chain < CHAINS; chain++)
            sem_wait(&done);
        if (write(1, &byte, 1) != 1)
            return 1;
    }
    return 0;
}
