/* A timer for each thread and forked child. Nothing here allocates or has thread-local storage,
 * which would move the program's heap blocks. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include "preload.h"

enum { STARTING_THREADS = 1024 };

struct channel *channel;
int sampled_pid;
static int pid_for_profiler; /* hwcount may be in another PID namespace */

/* Carries a thread's function from its creator to the new thread. */
static struct start {
    bool taken;
    void *(*posix)(void *);
    int (*iso)(void *);
    void *argument;
} starts[STARTING_THREADS];

struct timer {
    int process, id;
};

/* hwcount would take an id from another namespace for that of some process of its own. */
static struct timer begin_thread(bool after_exec)
{
    struct thread_ids ids;
    if (!profiler_ids(&ids)) {
        channel_miss_thread(channel, HWC_THREAD_IN_NAMESPACE);
        return (struct timer){0, -1};
    }
    if (after_exec)
        channel_exec(channel, ids);
    channel_fork(channel, ids, after_exec ? ids.pid : pid_for_profiler);
    if (pid_for_profiler != ids.pid)
        pid_for_profiler = ids.pid;
    unblock_signal();
    return (struct timer){getpid(), channel_start_timer(channel, syscall(SYS_gettid), ids)};
}

/* After a fork, that id may be one of the program's own timers. */
static void end_thread(void *timer)
{
    const struct timer *own = timer;
    if (own->process == getpid())
        channel_stop_timer(own->id);
}

static struct start *take_start(struct start wanted)
{
    for (;; sched_yield())
        for (struct start *start = starts; start < starts + STARTING_THREADS; start++)
            if (!__atomic_test_and_set(&start->taken, __ATOMIC_ACQUIRE)) {
                *start = wanted;
                return start;
            }
}

static void give_back(struct start *start) { __atomic_clear(&start->taken, __ATOMIC_RELEASE); }

static void *run_posix(void *carried)
{
    struct start start = *(struct start *)carried;
    give_back(carried);
    struct timer timer = begin_thread(false);
    void *result;
    pthread_cleanup_push(end_thread, &timer);
    if (start.posix)
        result = start.posix(start.argument);
    else
        result = (void *)(intptr_t)start.iso(start.argument);
    pthread_cleanup_pop(1);
    return result;
}

static int run_iso(void *carried) { return (intptr_t)run_posix(carried); }

static void after_fork(void)
{
    int error = errno;
    sampled_pid = getpid();
    begin_thread(false);
    errno = error;
}

/* Returns NULL on failure. */
static struct channel *map_channel(void)
{
    int file = profiler_open_file(getenv(SIGNAL_RING_VARIABLE));
    if (file < 0)
        return NULL;
    off_t size = getpagesize() + HWC_SIGNAL_RING_BYTES;
    void *mapping = MAP_FAILED;
    if (lseek(file, 0, SEEK_END) == size)
        mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return mapping == MAP_FAILED ? NULL : mapping;
}

/* Another library's constructor may start threads before ours runs, so that calls this too. */
__attribute__((constructor)) static void begin_process(void)
{
    if (sampled_pid)
        return;
    sampled_pid = getpid();
    int error = errno;
    struct channel *mapping = map_channel();
    if (mapping && has_own_tracer()) {
        channel_miss_thread(mapping, HWC_THREAD_IS_TRACED); /* gdb would stop at each sample */
    } else if (mapping) {
        take_signal();
        channel = mapping;
        begin_thread(true);
        pthread_atfork(NULL, NULL, after_fork);
    }
    errno = error;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument)
{
    __typeof__(pthread_create) *next = REAL(pthread_create);
    begin_process();
    if (!channel)
        return next(thread, attributes, function, argument);
    struct start *start = take_start((struct start){true, function, NULL, argument});
    int error = next(thread, attributes, run_posix, start);
    if (error)
        give_back(start);
    return error;
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    __typeof__(thrd_create) *next = REAL(thrd_create);
    begin_process();
    if (!channel)
        return next(thread, function, argument);
    struct start *start = take_start((struct start){true, NULL, function, argument});
    int result = next(thread, run_iso, start);
    if (result != thrd_success)
        give_back(start);
    return result;
}
