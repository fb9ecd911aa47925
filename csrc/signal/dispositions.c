/* Keeping the sample signal ours and unblocked, while the program believes that it is its own. */
#define _GNU_SOURCE
#include <errno.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "preload.h"

/* glibc deprecates some of the functions that we stand in for. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum { HANDLER_STACK_BYTES = 2048, USUAL_FRAME_BYTES = 5120 };

static struct sigaction programs_action;

static bool is_ours(int number)
{
    return channel && number == SAMPLE_SIGNAL && sampled_pid == getpid();
}

static void pass_on(int number, siginfo_t *details, void *context)
{
    struct sigaction action = programs_action;
    if (action.sa_handler == SIG_DFL) {
        REAL(sigaction)(number, &action, NULL);
        raise(number);
    } else if (action.sa_handler != SIG_IGN) {
        if (action.sa_flags & SA_RESETHAND)
            programs_action.sa_handler = SIG_DFL;
        if (action.sa_flags & SA_SIGINFO)
            action.sa_sigaction(number, details, context);
        else
            action.sa_handler(number);
    }
}

static void on_signal(int number, siginfo_t *details, void *context)
{
    if (channel_owns(details))
        channel_sample(channel, details, context);
    else
        pass_on(number, details, context);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    __typeof__(sigaction) *next = REAL(sigaction);
    if (!is_ours(number)) {
        /* A handler that leaves by longjmp would leave ours blocked, for sigwait to find. An
         * alternate stack may have no room for the two at once. */
        struct sigaction without;
        if (channel && action && !(action->sa_flags & SA_ONSTACK)) {
            without = *action;
            sigdelset(&without.sa_mask, SAMPLE_SIGNAL);
            action = &without;
        }
        return next(number, action, before);
    }
    struct sigaction earlier = programs_action;
    if (action)
        programs_action = *action;
    if (before)
        *before = earlier;
    return 0;
}

static sighandler_t set_handler(__typeof__(signal) *next, int number, sighandler_t handler)
{
    if (!is_ours(number))
        return next(number, handler);
    struct sigaction action = {.sa_handler = handler}, before;
    sigaction(number, &action, &before);
    return before.sa_handler;
}

#define HANDLER_SETTER(name)                                                                       \
    EXPORT sighandler_t name(int number, sighandler_t handler)                                     \
    {                                                                                              \
        return set_handler(REAL(name), number, handler);                                           \
    }

HANDLER_SETTER(signal)
HANDLER_SETTER(sysv_signal)
/* What `signal` is in a program built as strict ISO C. */
HANDLER_SETTER(__sysv_signal)

EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
    if (handler == SIG_HOLD && is_ours(number))
        return programs_action.sa_handler;
    return set_handler(REAL(sigset), number, handler);
}

/* No other handler may jump out of ours while it holds the ring. */
static void handle_signal(int flags, struct sigaction *before)
{
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | flags};
    sigfillset(&action.sa_mask);
    REAL(sigaction)(SAMPLE_SIGNAL, &action, before);
}

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51 /* glibc 2.28 lacks the name */
#endif

/* The kernel accepts a stack that its own frame overflows, and kills the program on using it. So
 * once any alternate stack is that small, our handler stops using them. */
EXPORT int sigaltstack(const stack_t *stack, stack_t *before)
{
    int error = errno;
    size_t frame = getauxval(AT_MINSIGSTKSZ) ?: USUAL_FRAME_BYTES;
    errno = error;
    if (is_ours(SAMPLE_SIGNAL) && stack && !(stack->ss_flags & SS_DISABLE) &&
        stack->ss_size < frame + HANDLER_STACK_BYTES)
        handle_signal(0, NULL);
    return REAL(sigaltstack)(stack, before);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
    sigset_t without;
    if (channel && set && how != SIG_UNBLOCK) {
        without = *set;
        sigdelset(&without, SAMPLE_SIGNAL);
        set = &without;
    }
    return REAL(pthread_sigmask)(how, set, before);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *before)
{
    int error = pthread_sigmask(how, set, before);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

void unblock_signal(void)
{
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SAMPLE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &own, NULL);
}

void take_signal(void)
{
    handle_signal(SA_ONSTACK, &programs_action); /* a goroutine's stack has no room for it */
    /* A handler may call these first, and dlsym is not safe there. */
    struct sigaction unused;
    sigaction(SIGKILL, NULL, &unused);
    signal(SIGKILL, SIG_DFL);
    sigaltstack(NULL, NULL);
}
