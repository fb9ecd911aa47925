/* The signal source in this very process, where nothing is preloaded to tell of new threads. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../common/channel.h"
#include "own_signals.h"
#include "process.h"

struct timed_thread {
    int tid, timer;
    bool alive; /* it has been seen since the last sweep */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct channel *channel;
static int owner;    /* the process that these variables belong to */
static int left_out; /* the thread that is not sampled */
static int handlers_running;
static struct timed_thread *threads;
static size_t count;

static void on_signal(int number, siginfo_t *details, void *context)
{
    (void)number;
    __atomic_fetch_add(&handlers_running, 1, __ATOMIC_SEQ_CST);
    struct channel *current = __atomic_load_n(&channel, __ATOMIC_SEQ_CST);
    if (current && channel_owns(details))
        channel_sample(current, details, context);
    __atomic_fetch_sub(&handlers_running, 1, __ATOMIC_SEQ_CST);
}

/* Such a thread gives no samples, and its sigwait would take our signal for the program's. */
static bool blocks_signal(int tid)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/self/task/%d/status", tid);
    FILE *status = fopen(text, "re");
    if (!status)
        return false;
    unsigned long long blocked = 0;
    while (fgets(text, sizeof text, status) && sscanf(text, "SigBlk: %llx", &blocked) != 1)
        ;
    fclose(status);
    return blocked >> (SAMPLE_SIGNAL - 1) & 1;
}

static void note_thread(int tid)
{
    for (size_t index = 0; index < count; index++)
        if (threads[index].tid == tid) {
            threads[index].alive = true;
            return;
        }
    if (blocks_signal(tid))
        return channel_miss_thread(channel, HWC_THREAD_BLOCKS_SIGNAL);
    struct timed_thread *more = realloc(threads, (count + 1) * sizeof *threads);
    if (!more)
        return channel_miss_thread(channel, HWC_THREAD_HAS_NO_TIMER);
    int timer = channel_start_timer(channel, tid, (struct thread_ids){owner, tid});
    threads = more;
    threads[count++] = (struct timed_thread){tid, timer, true};
}

/* Stops the timers of the threads that have not been seen since the last call. */
static void sweep(void)
{
    for (size_t index = count; index--;) {
        if (threads[index].alive) {
            threads[index].alive = false;
            continue;
        }
        channel_stop_timer(threads[index].timer);
        threads[index] = threads[--count];
    }
}

void hwc_signals_follow(void)
{
    pthread_mutex_lock(&mutex);
    DIR *tasks = channel ? opendir("/proc/self/task") : NULL;
    if (tasks) {
        for (struct dirent *entry; (entry = readdir(tasks));) {
            int tid = atoi(entry->d_name);
            if (tid > 0 && tid != left_out)
                note_thread(tid);
        }
        closedir(tasks);
        sweep();
    }
    pthread_mutex_unlock(&mutex);
}

int hwc_signals_start(struct hwc_ring *ring, int unsampled)
{
    if (owner != getpid()) { /* a fork keeps no timers */
        pthread_mutex_init(&mutex, NULL);
        owner = getpid();
        channel = NULL;
        count = 0;
        handlers_running = 0;
    }
    if (hwc_proc_depth())
        return -ESRCH;
    struct sigaction action;
    sigaction(SAMPLE_SIGNAL, NULL, &action);
    if (action.sa_handler != SIG_DFL && action.sa_sigaction != on_signal)
        return -EADDRINUSE;
    struct channel *none = NULL;
    if (!__atomic_compare_exchange_n(&channel, &none, ring->mapping, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return -EBUSY;
    /* It stays for good, since a thread that blocks the signal may take one much later. */
    action = (struct sigaction){.sa_sigaction = on_signal,
                                .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigaction(SAMPLE_SIGNAL, &action, NULL);
    left_out = unsampled;
    hwc_signals_follow();
    return 0;
}

void hwc_signals_stop(struct hwc_ring *ring)
{
    if (owner != getpid() || channel != ring->mapping)
        return;
    pthread_mutex_lock(&mutex);
    sweep();
    __atomic_store_n(&channel, NULL, __ATOMIC_SEQ_CST);
    pthread_mutex_unlock(&mutex);
    while (__atomic_load_n(&handlers_running, __ATOMIC_SEQ_CST))
        sched_yield();
}

uint64_t hwc_signals_lost(const struct hwc_ring *ring)
{
    return ((const struct channel *)ring->mapping)->lost;
}

unsigned hwc_signals_missed(const struct hwc_ring *ring)
{
    return ((const struct channel *)ring->mapping)->missed;
}
