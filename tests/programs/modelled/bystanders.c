/* Threads that must not notice being taken into the model and let go. `start` returns at once, and
 * `finish` returns 0 if the thread found nothing wrong. */
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { WAIT_MS = 150 };
static volatile int is_over, waits_done;
static int ends[2];
static pthread_t thread;

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int in_nanosleep(void) { return nanosleep(&(struct timespec){0, WAIT_MS * 1000000}, NULL); }
static int in_poll(void) { return poll(NULL, 0, WAIT_MS); }
static int in_select(void) { return select(0, NULL, NULL, NULL, &(struct timeval){0, WAIT_MS * 1000}); }

static int in_semaphore(void)
{
    sem_t never;
    sem_init(&never, 0, 0);
    long end = milliseconds() + WAIT_MS + 1;
    struct timespec deadline = {end / 1000, end % 1000 * 1000000};
    return sem_clockwait(&never, CLOCK_MONOTONIC, &deadline) != -1 || errno != ETIMEDOUT;
}

/* A wait that was begun anew at each interruption would never end, and `waits` would stay at 0. */
static void *keep_waiting(void *wait)
{
    while (!is_over) {
        long start = milliseconds();
        if (((int (*)(void))wait)() || milliseconds() - start < WAIT_MS - 1)
            return (void *)1;
        waits_done++;
    }
    return NULL;
}

static void *in_read(void *unused)
{
    char byte;
    return read(ends[0], &byte, 1) == 1 ? unused : (void *)1;
}

static void *in_epoll(void *unused)
{
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
    return epoll_wait(set, &event, 1, -1) == 1 ? unused : (void *)1;
}

static void *with_signals_blocked(void *unused)
{
    sigset_t all, after;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    void *result = in_read(unused);
    pthread_sigmask(SIG_BLOCK, NULL, &after);
    return sigismember(&after, SIGUSR1) ? result : (void *)1;
}

static void *out_of_reach(void *unused)
{
    uint64_t all = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
    waits_done = 1;
    return in_read(unused);
}

/* It keeps values in the red zone, the flags and registers of each kind, and checks them. */
static void *with_live_state(void *unused)
{
    long failed;
    __asm__ volatile("sub $256, %%rsp\n mov $0x1234, %%r11d\n mov %%r11, -128(%%rsp)\n"
                     "movq %%r11, %%xmm5\n fld1\n std\n mov $1, %0\n"
                     "1: mov $200, %%ecx\n stc\n 2: dec %%ecx\n jnz 2b\n jnc 3f\n"
                     "cmp $0x1234, %%r11\n jne 3f\n cmp %%r11, -128(%%rsp)\n jne 3f\n"
                     "movq %%xmm5, %%rax\n cmp %%r11, %%rax\n jne 3f\n"
                     "fistl -4(%%rsp)\n cmpl $1, -4(%%rsp)\n jne 3f\n"
                     "pushfq\n pop %%rax\n test $0x400, %%eax\n jz 3f\n"
                     "cmpl $0, (%1)\n je 1b\n xor %0, %0\n"
                     "3: cld\n fstp %%st(0)\n add $256, %%rsp"
                     : "=&r"(failed)
                     : "r"(&is_over)
                     : "rax", "rcx", "r11", "xmm5", "memory");
    return failed ? (void *)1 : unused;
}

static _Atomic long handled;
static void on_signal(int signal) { handled += signal == SIGUSR2; }

/* Each signal is delivered once, before `raise` returns. */
static void *raising_signals(void *unused)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    waits_done = 1;
    for (long sent = 1; !is_over; sent++)
        if (raise(SIGUSR2) || handled != sent)
            return (void *)1;
    return unused;
}

static void *do_nothing(void *value) { return value; }

static void *starting_threads(void *unused)
{
    while (!is_over) {
        pthread_t child;
        void *result;
        if (pthread_create(&child, NULL, do_nothing, &child) || pthread_join(child, &result) ||
            result != &child)
            return (void *)1;
    }
    return unused;
}

void start(const char *name)
{
#define WAITING(wait) !strcmp(name, #wait) ? (argument = wait, keep_waiting):
#define OTHER(run) !strcmp(name, #run) ? run:
    void *argument = NULL;
    void *(*run)(void *) = WAITING(in_nanosleep) WAITING(in_poll) WAITING(in_select)
        WAITING(in_semaphore) OTHER(in_read) OTHER(in_epoll) OTHER(with_signals_blocked)
        OTHER(out_of_reach) OTHER(with_live_state) OTHER(raising_signals) OTHER(starting_threads) NULL;
    is_over = waits_done = handled = 0;
    if (!pipe(ends))
        pthread_create(&thread, NULL, run, argument);
    while ((run == out_of_reach || run == raising_signals) && !waits_done)
        usleep(1000);
}

int waits(void) { return waits_done; }

long finish(void)
{
    void *result;
    is_over = 1;
    if (write(ends[1], "", 1) != 1 || pthread_join(thread, &result))
        return 2;
    return (long)result;
}

uintptr_t handler_of(int signal)
{
    struct sigaction action;
    sigaction(signal, NULL, &action);
    return (uintptr_t)action.sa_handler;
}

/* The translator cannot run this. */
void use_gs(void)
{
    enum { SET_GS = 0x1001 };
    syscall(SYS_arch_prctl, SET_GS, &thread);
    syscall(SYS_arch_prctl, SET_GS, 0);
}
