/* Keeping the sample signal ours and unblocked, while the program believes that it is its own. */
#define _GNU_SOURCE
#include <errno.h>

#include "preload.h"

static struct sigaction programs_action;

static void pass_on(int number, siginfo_t *details, void *context)
{
    struct sigaction action = programs_action;
    if (action.sa_handler == SIG_DFL) {
        NEXT(sigaction)(number, &action, NULL);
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
        channel_sample(channel, context);
    else
        pass_on(number, details, context);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    __typeof__(sigaction) *next = NEXT(sigaction);
    if (!channel || number != SAMPLE_SIGNAL)
        return next(number, action, before);
    struct sigaction earlier = programs_action;
    if (action)
        programs_action = *action;
    if (before)
        *before = earlier;
    return 0;
}

static sighandler_t set_handler(__typeof__(signal) *next, int number, sighandler_t handler)
{
    if (!channel || number != SAMPLE_SIGNAL)
        return next(number, handler);
    struct sigaction action = {.sa_handler = handler}, before;
    sigaction(number, &action, &before);
    return before.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(NEXT(signal), number, handler);
}

/* What `signal` is in a program built as strict ISO C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler(NEXT(__sysv_signal), number, handler);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
    sigset_t without;
    if (channel && set && how != SIG_UNBLOCK) {
        without = *set;
        sigdelset(&without, SAMPLE_SIGNAL);
        set = &without;
    }
    return NEXT(pthread_sigmask)(how, set, before);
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
    /* No other handler may jump out of ours while it holds the ring. */
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    NEXT(sigaction)(SAMPLE_SIGNAL, &action, &programs_action);
    /* A handler may call these first, and dlsym is not safe there. */
    struct sigaction unused;
    sigaction(SIGKILL, NULL, &unused);
    signal(SIGKILL, SIG_DFL);
}
