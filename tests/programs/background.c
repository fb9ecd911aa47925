/* background busy|idle|retitled: leaves a daemon, which shares falsely for a while or only sleeps.
 * Prints the daemon's id. */
#define _GNU_SOURCE
#include "corpus.h"

#include <string.h>
#include <unistd.h>

static _Alignas(LINE) long slots[2];

static void *worker(void *arg) {
    for (long done = 0; done < 40000000; done++)
        __atomic_fetch_add(&slots[(long)arg], 1, __ATOMIC_RELAXED);
    return NULL;
}

int main(int argc, char **argv) {
    int busy = argv[1][0] == 'b';
    if (argv[1][0] == 'r') /* as a server does, to show its state in ps */
        for (; *environ; environ++)
            memset(*environ, 0, strlen(*environ));
    if (fork())
        return 0;
    setsid();
    pid_t daemon = fork();
    if (daemon)
        return printf("%d\n", daemon) < 0;
    close(1), close(2);
    if (busy)
        corpus_run(worker, worker);
    else
        sleep(60);
}
