/* A program of cases runs those that its arguments name, or else all, and prints a line for each.
 */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (dprintf(1, "line %d: %s\n", __LINE__, #condition), _exit(1)))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
#define RUN_CASES(...)                                                                             \
    int main(int count, char **arguments)                                                          \
    {                                                                                              \
        static const struct test_case cases[] = {__VA_ARGS__};                                     \
        program = arguments[0];                                                                    \
        for (size_t index = 0; index < LENGTH(cases); index++)                                     \
            if (is_wanted(cases[index].name, count, arguments)) {                                  \
                cases[index].run();                                                                \
                dprintf(1, "%s passed\n", cases[index].name);                                      \
            }                                                                                      \
        return 0;                                                                                  \
    }

enum { PAGE = 4096 };

struct test_case {
    const char *name;
    void (*run)(void);
};

static char *program;

static inline int is_wanted(const char *name, int count, char **arguments)
{
    for (int index = 1; index < count; index++)
        if (!strcmp(name, arguments[index]))
            return 1;
    return count == 1;
}

static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = flags | SA_SIGINFO;
    CHECK(!sigaction(signal, &action, NULL));
}

static inline sigset_t only(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static inline void change_mask(int how, int signal)
{
    sigset_t set = only(signal);
    pthread_sigmask(how, &set, NULL);
}

static inline int blocked_count(void)
{
    sigset_t set;
    int count = 0;
    pthread_sigmask(SIG_BLOCK, NULL, &set);
    for (int signal = 1; signal <= SIGRTMAX; signal++)
        count += sigismember(&set, signal) == 1;
    return count;
}

/* Sends SIGALRM at this interval. An interval of 0 ends that. */
static inline void tick_every(long microseconds)
{
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static inline pthread_t start_thread(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, work, argument));
    return thread;
}

static inline void *join(pthread_t thread)
{
    void *result;
    CHECK(!pthread_join(thread, &result));
    return result;
}

/* Returns the child's exit status, or minus the signal that killed it. */
static inline int ending_of(pid_t child)
{
    int status;
    while (waitpid(child, &status, 0) != child)
        CHECK(errno == EINTR);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static inline int ending_in_child(void (*work)(void))
{
    pid_t child = fork();
    if (!child) {
        struct rlimit no_core = {0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
        work();
        _exit(0);
    }
    return ending_of(child);
}

static inline unsigned char *map_pages(size_t count, int rights)
{
    void *memory = mmap(NULL, count * PAGE, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return (unsigned char *)memory;
}

/* Its load and its store each run exactly `count` times, which the tests look for. */
__attribute__((noinline, unused)) static void count_to(long count)
{
    volatile long total = 0;
    for (long turn = 0; turn < count; turn++)
        total = total + 1;
    CHECK(total == count);
}
