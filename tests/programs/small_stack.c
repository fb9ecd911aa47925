/* Starts a program from a child of clone that has a small stack, and prints its status. */
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GUARD = 64 << 10, STACK = 8 << 10 };

static int start(void *name) { return execlp(name, name, NULL); }

int main(void) {
    char *memory = mmap(NULL, 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + GUARD, GUARD, PROT_READ | PROT_WRITE);
    int status;
    waitpid(clone(start, memory + GUARD + STACK, SIGCHLD, "true"), &status, 0);
    printf("%d\n", status);
}
