/* Clean: a parent and its child update neighbouring addresses, each in its own copy of them. */
#include "corpus.h"

#include <sys/wait.h>
#include <unistd.h>

static _Alignas(LINE) volatile long slots[8];

static void count(int id) {
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            slots[id] += i;
}

int main(void) {
    pid_t child = fork();
    corpus_require(child >= 0, "fork");
    count(child == 0);
    if (child > 0)
        waitpid(child, NULL, 0);
    return 0;
}
