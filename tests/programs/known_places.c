/* known_places [ROUNDS [fork|threads|crash]]: loops whose counts are known, for x86-64. */
#include <hwcount.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE = 64, LINES = 4096 };
static _Alignas(LINE) char table[LINES * LINE];
static long rounds = 1000;

/* Each is one statement, so that all its instructions have one line. */
#define ADD(count)                                                                                 \
    __asm__ volatile("1: addsd %%xmm0, %%xmm0; dec %0; jnz 1b" : "+r"(count) : : "xmm0", "cc")
#define READ(address, count)                                                                       \
    __asm__ volatile("1: mov (%0), %%al; add $64, %0; dec %1; jnz 1b"                              \
                     : "+r"(address), "+r"(count)                                                  \
                     :                                                                             \
                     : "rax", "cc", "memory")

__attribute__((noinline)) void add(long few, long many) {
    ADD(few);  /* few */
    ADD(many); /* many */
}

__attribute__((noinline)) void sweep(char *address, long count) {
    READ(address, count); /* sweep */
}

static void *work(void *unused) {
    hwcount_begin("add");
    add(rounds, 3 * rounds);
    hwcount_end("add");
    hwcount_begin("sweep");
    sweep(table, LINES);
    hwcount_end("sweep");
    return unused;
}

int main(int argc, char **argv) {
    rounds = argc > 1 ? atol(argv[1]) : rounds;
    const char *how = argc > 2 ? argv[2] : "";
    pthread_t thread;
    if (!strcmp(how, "threads")) {
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    }
    work(NULL);
    if (!strcmp(how, "fork")) {
        pid_t child = fork();
        add(rounds, 3 * rounds);
        if (child)
            wait(NULL);
    }
    if (!strcmp(how, "crash"))
        kill(getpid(), SIGKILL);
    return 0;
}
