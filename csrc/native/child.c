/* Starting a command paused, so that its events are open before its first instruction. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <unistd.h>

#include "process.h"

/* These run between fork and exec, so they call only what is async-signal-safe. */
static void reset_signals(int ignores_sigchld)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        /* Python ignores these two for itself, and an ignored signal stays so across exec. */
        int ignored_by_python = number == SIGPIPE || number == SIGXFSZ;
        if (!sigaction(number, NULL, &action) &&
            (action.sa_handler != SIG_IGN || ignored_by_python))
            signal(number, SIG_DFL);
    }
    if (ignores_sigchld)
        signal(SIGCHLD, SIG_IGN);
}

static _Noreturn void wait_then_exec(int channel, const sigset_t *mask, const char *path,
                                     char *const *argv, char *const *environment)
{
    char go;
    if (read(channel, &go, 1) == 1) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        execve(path, argv, environment);
        int error = errno;
        send(channel, &error, sizeof error, MSG_NOSIGNAL);
    }
    _exit(127);
}

/* This goes through copies, since one stream may have the number that another is to take. */
static void take_streams(const int *streams)
{
    int copies[3];
    for (int stream = 0; stream < 3; stream++)
        copies[stream] = fcntl(streams[stream], F_DUPFD_CLOEXEC, 3);
    for (int stream = 0; stream < 3; stream++)
        dup2(copies[stream], stream);
}

int hwc_child_start(struct hwc_child *child, const char *path, char *const *argv,
                    char *const *environment, const int *streams, int ignores_sigchld)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return -errno;
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t pid = fork();
    if (!pid) {
        close(ends[0]);
        /* It has a low number if this process was started with a standard stream closed. */
        int channel = ends[1] > 2 ? ends[1] : fcntl(ends[1], F_DUPFD_CLOEXEC, 3);
        if (streams)
            take_streams(streams);
        reset_signals(ignores_sigchld);
        wait_then_exec(channel, &mask, path, argv, environment);
    }
    int error = errno;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return -error;
    }
    *child = (struct hwc_child){pid, ends[0]};
    return 0;
}

int hwc_child_release(struct hwc_child *child)
{
    int error = 0;
    if (send(child->channel, "", 1, MSG_NOSIGNAL) == 1)
        TEMP_FAILURE_RETRY(read(child->channel, &error, sizeof error));
    close(child->channel);
    child->channel = -1;
    return -error;
}

int hwc_trace(int request, int tid, long data)
{
    return ptrace(request, tid, NULL, (void *)data) ? -errno : 0;
}

int hwc_fix_addresses(int fixed)
{
    int before = personality(0xffffffff); /* only asks */
    int wanted = fixed ? before | ADDR_NO_RANDOMIZE : before & ~ADDR_NO_RANDOMIZE;
    if (before < 0 || personality((unsigned)wanted) < 0)
        return -errno;
    return (before & ADDR_NO_RANDOMIZE) != 0;
}
