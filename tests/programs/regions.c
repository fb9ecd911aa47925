/* regions pages|phases|layout|faults */
#include <hwcount.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "corpus.h"

static _Alignas(LINE) volatile long slots[2][LINE];

static void touch(long pages) {
    char *memory =
        mmap(NULL, pages * getpagesize(), PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * getpagesize(), MADV_NOHUGEPAGE);
    hwcount_begin("touch");
    for (long page = 0; page < pages; page++)
        memory[page * getpagesize()] = 1;
    hwcount_end("touch");
}

static void *touch_twice(void *arg) {
    hwcount_begin("outer");
    touch(100 * ((long)arg + 1));
    touch(100 * ((long)arg + 1));
    hwcount_end("outer");
    return NULL;
}

static void add(volatile long *slot) {
    for (double end = corpus_deadline(); corpus_now() < end;)
        for (int i = 0; i < BATCH; i++)
            *slot += i;
}

static void *add_apart(void *arg) {
    add(&slots[(long)arg][0]);
    return NULL;
}

static void *add_together(void *arg) {
    hwcount_begin(arg ? "second" : "first");
    add(&slots[0][(long)arg]);
    hwcount_end(arg ? "second" : "first");
    return NULL;
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "pages")) {
        corpus_run(touch_twice, touch_twice);
    } else if (!strcmp(argv[1], "phases")) {
        hwcount_begin("apart");
        corpus_run(add_apart, add_apart);
        hwcount_end("apart");
        hwcount_begin("together");
        corpus_run(add_together, add_together);
        hwcount_end("together");
    } else if (!strcmp(argv[1], "layout")) {
        errno = 7;
        hwcount_begin("layout");
        printf("%d %p\n", errno, malloc(1));
        hwcount_end("layout");
    } else {
        touch(50);
        hwcount_end("stray");
        hwcount_begin("open");
        if (!fork()) {
            touch(70);
            _exit(0);
        }
        wait(NULL);
        abort();
    }
}
