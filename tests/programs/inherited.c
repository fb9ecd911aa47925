/* Prints what a program inherits, but for hwcount's documented variables. */
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv, char **environment) {
    char **variable = environment;
    for (; *variable; variable++)
        if (strncmp(*variable, "HWCOUNT_", 8))
            puts(*variable);
    printf("auxiliary vector %d\n", ((Elf64_auxv_t *)(variable + 1))->a_type != AT_NULL);
    struct rlimit limit;
    for (int resource = 0; !getrlimit(resource, &limit); resource++)
        printf("limit %d %ld %ld\n", resource, limit.rlim_cur, limit.rlim_max);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    struct sigaction action;
    for (int number = 1; number < 32; number++)
        if (!sigaction(number, NULL, &action))
            printf("signal %d %d %d\n", number, sigismember(&blocked, number), action.sa_handler == SIG_IGN);
    for (int descriptor = 0; descriptor < 2048; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            printf("descriptor %d\n", descriptor);
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    printf("umask %o, %d CPUs, priority %d\n", umask(0), CPU_COUNT(&cpus), getpriority(PRIO_PROCESS, 0));
}
