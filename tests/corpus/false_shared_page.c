/* False sharing: a parent and its child count in neighbouring words of a shared page. */
#include "corpus.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void count(volatile long *slot) {
    double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            *slot += 1; /* contended */
}

int main(void) {
    long *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    corpus_require(page != MAP_FAILED, "mmap");

    pid_t child = fork();
    corpus_require(child >= 0, "fork");
    count(&page[child == 0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return 0;
}
