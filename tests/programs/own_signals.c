/* A program that blocks every signal in its workers, handles all it can in main, uses a profiling
 * timer of its own, and makes calls that a signal would cut short. It fails if any is disturbed. */
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "corpus.h"

static _Alignas(LINE) volatile long slots[2];
static volatile sig_atomic_t received[NSIG];

static void note(int number) { received[number]++; }

static void *worker(void *arg) {
    for (double end = corpus_deadline(); corpus_now() < end;) {
        /* The kernel's tick misses bursts of work that are as brief as the sleep. */
        for (int i = 0; i < 5 * BATCH; i++)
            slots[(long)arg]++;
        corpus_require(!poll(NULL, 0, 0) && !usleep(1), "blocking calls run to their end");
    }
    return NULL;
}

int main(void) {
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        corpus_require(signal(number, note) == SIG_DFL, "no handler before ours");
    signal(SIGPROF, note);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 1000}}, NULL);
    while (!received[SIGPROF])
        ;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    corpus_run(worker, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++) {
        raise(number);
        corpus_require(received[number] == 1, "each signal comes once");
    }
}
