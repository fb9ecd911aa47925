/* hungry pages|limit: two threads make the model need much memory. With `limit`, the process first
 * forbids itself more address space. It fails if it notices the model's trouble. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PAGES = 10000, PAGE = 4096 };
static volatile char pages[PAGES][PAGE];
static pthread_barrier_t ready;

static void *sweep(void *unused) {
    pthread_barrier_wait(&ready);
    *(volatile int *)&errno = 0;
    for (int page = 0; page < PAGES; page++)
        pages[page][0] = 1;
    if (*(volatile int *)&errno)
        exit(2);
    return unused;
}

static void forbid_growth(void) {
    unsigned long used;
    if (fscanf(fopen("/proc/self/statm", "r"), "%lu", &used) != 1)
        exit(3);
    setrlimit(RLIMIT_AS, &(struct rlimit){used * getpagesize(), RLIM_INFINITY});
}

int main(int argc, char **argv) {
    pthread_t other;
    pthread_barrier_init(&ready, NULL, 2);
    pthread_create(&other, NULL, sweep, NULL);
    if (!strcmp(argv[argc - 1], "limit"))
        forbid_growth();
    sweep(NULL);
    pthread_join(other, NULL);
    void *volatile afterwards = malloc(16 << 20);
    return !afterwards;
}
