/* Shares a line falsely, says "ready", and then crashes or, given an argument, goes on for ever. */
#include "corpus.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static _Alignas(LINE) long slots[8];

static void *worker(void *arg) {
    for (;;)
        __atomic_fetch_add(&slots[(intptr_t)arg], 1, __ATOMIC_RELAXED);
    return NULL;
}

int main(int argc, char **argv) {
    corpus_start(worker, (void *)0);
    corpus_start(worker, (void *)1);
    usleep(400000);
    printf("ready %d\n", getpid());
    fflush(stdout);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (argc == 1)
        raise(SIGSEGV);
    alarm(60);
    return pause();
}
