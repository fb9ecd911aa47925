#define _GNU_SOURCE
#include "channel.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "../native/clock.h"
#include "compiler.h"
#include "readable.h"
#include "stack_copy.h"

enum { MAX_STACK_IN_USE_BYTES = 1 << 20, LOCK_ATTEMPTS = 2000, TIMER_NANOSECONDS = 100000 };
/* A lock this old was held by a process that was killed. */
#define ABANDONED_NANOSECONDS UINT64_C(500000000)

#ifdef __x86_64__
static const int perf_order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                                 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
enum { REGISTERS = 16, STACK_POINTER = 7 };
#define REGISTER(machine, index) (machine)->gregs[perf_order[index]]
#define PROGRAM_COUNTER(machine) (machine)->gregs[REG_RIP]
#else
enum { REGISTERS = 32, STACK_POINTER = 31 };
#define REGISTER(machine, index) ((index) == STACK_POINTER ? (machine)->sp : (machine)->regs[index])
#define PROGRAM_COUNTER(machine) (machine)->pc
#endif

/* The task, time and CPU, as the timer source's events lay them out in each record. */
struct sample_id {
    uint32_t pid, tid;
    uint64_t time;
    uint32_t cpu, unused;
};

/* A timer's signal carries a word with the thread's two ids, below a tag that differs between
 * copies of this code. Its top bit keeps it from being one of the program's pointers. */
enum { ID_BITS = 22, ID_MASK = (1 << ID_BITS) - 1 };

static uint64_t own_tag(void)
{
    return ((uintptr_t)own_tag / MIN_PAGE_BYTES) << 2 * ID_BITS | UINT64_C(1) << 63;
}

bool channel_owns(const siginfo_t *signal)
{
    uint64_t word = (uintptr_t)signal->si_value.sival_ptr;
    return signal->si_code == SI_TIMER && !((word ^ own_tag()) >> 2 * ID_BITS);
}

static struct thread_ids ids_in(const siginfo_t *signal)
{
    uint64_t word = (uintptr_t)signal->si_value.sival_ptr;
    return (struct thread_ids){word >> ID_BITS & ID_MASK, word & ID_MASK};
}

void channel_miss_thread(struct channel *channel, unsigned why)
{
    __atomic_fetch_or(&channel->missed, why, __ATOMIC_RELAXED);
}

/* Returns the kernel's id for the clock of a thread's user time. */
static int user_time_clock(int tid)
{
    enum { USER_TIME = 1, OF_THREAD = 4 };
    return (int)(~(unsigned)tid << 3) | OF_THREAD | USER_TIME;
}

/* The clock is the thread's user time, so a thread in a system call gets no signal. The kernel
 * looks at such timers once a tick, and this one is due at each. The system calls are raw because
 * glibc's timer_create may allocate. */
int channel_start_timer(struct channel *channel, int tid, struct thread_ids ids)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
    event.sigev_value.sival_ptr = (void *)(own_tag() | (uint64_t)ids.pid << ID_BITS | ids.tid);
    event._sigev_un._tid = tid;
    struct itimerspec due = {{0, TIMER_NANOSECONDS}, {0, TIMER_NANOSECONDS}};
    int timer;
    if (syscall(SYS_timer_create, user_time_clock(tid), &event, &timer)) {
        if (errno != EINVAL) /* or else the thread has just ended */
            channel_miss_thread(channel, HWC_THREAD_HAS_NO_TIMER);
        return -1;
    }
    syscall(SYS_timer_settime, timer, 0, &due, NULL);
    return timer;
}

void channel_stop_timer(int timer) { syscall(SYS_timer_delete, timer); }

static struct sample_id sample_id_now(struct thread_ids ids)
{
    uint64_t time = nanoseconds(CLOCK_MONOTONIC);
    return (struct sample_id){ids.pid, ids.tid, time, sched_getcpu(), 0};
}

/* The thread that has the lock may be in a page fault, or need this CPU. It may also be this very
 * thread, so it cannot be waited for without end. */
static bool try_lock(struct channel *channel, uint64_t now)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        uint64_t held = LOAD(channel->locked_at);
        if ((!held || held + ABANDONED_NANOSECONDS < now) &&
            __atomic_compare_exchange_n(&channel->locked_at, &held, now, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return true;
        sched_yield();
    }
    return false;
}

static uint64_t bytes_in_use(const struct channel *channel)
{
    return LOAD(channel->control.data_head) - LOAD_ACQUIRE(channel->control.data_tail);
}

/* A record comes in parts, so that a copy of the stack needs no room on the stack. */
static bool append(struct channel *channel, const struct iovec *parts, int count)
{
    const struct perf_event_header *record = parts[0].iov_base;
    char *data = (char *)channel + getpagesize();
    __u64 head = channel->control.data_head, end = head;
    if (bytes_in_use(channel) + record->size > HWC_SIGNAL_RING_BYTES)
        return false;
    for (const struct iovec *part = parts; part < parts + count; end += part++->iov_len) {
        size_t start = end % HWC_SIGNAL_RING_BYTES;
        size_t before_wrap = MIN(part->iov_len, HWC_SIGNAL_RING_BYTES - start);
        memcpy(data + start, part->iov_base, before_wrap);
        memcpy(data, (const char *)part->iov_base + before_wrap, part->iov_len - before_wrap);
    }
    return __atomic_compare_exchange_n(&channel->control.data_head, &head, end, false,
                                       __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

static void publish(struct channel *channel, const struct iovec *parts, int count, uint64_t now)
{
    bool written = false;
    if (try_lock(channel, now)) {
        written = append(channel, parts, count);
        STORE_RELEASE(channel->locked_at, 0);
    }
    if (!written)
        FETCH_INCREMENT(channel->lost);
}

/* Returns how far it is to the end of the thread's own stack, or 0 on some other stack. The C
 * library keeps a thread's descriptor there, and the kernel leaves random bytes above the first. */
static uint64_t own_stack_above(uint64_t pointer)
{
    uint64_t distance = MIN(pthread_self() - pointer, getauxval(AT_RANDOM) - pointer);
    return distance < MAX_STACK_IN_USE_BYTES ? distance : 0;
}

/* Returns how much of the stack to copy. A coroutine's may end just above the stack pointer, and
 * what follows may be unmapped at any time. If hwcount falls behind, samples matter more than their
 * callers. */
static size_t stack_depth(const struct channel *channel, uint64_t pointer)
{
    size_t wanted = HWC_STACK_TOP_BYTES, depth = 0;
    if (bytes_in_use(channel) < HWC_SIGNAL_RING_BYTES / 2)
        wanted = MAX(wanted, MIN(own_stack_above(pointer), HWC_STACK_BYTES));
    while (depth < wanted && readable(pointer + depth))
        depth += MIN_PAGE_BYTES - (pointer + depth) % MIN_PAGE_BYTES;
    return MIN(depth, wanted) / 8 * 8;
}

void channel_sample(struct channel *channel, const siginfo_t *signal, const void *context)
{
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    int error = errno;
    uint64_t pointer = REGISTER(machine, STACK_POINTER);
    struct {
        struct perf_event_header header;
        uint64_t ip;
        struct sample_id id;
        uint64_t abi, registers[REGISTERS], room;
    } sample = {.header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof sample},
                .ip = PROGRAM_COUNTER(machine),
                .id = sample_id_now(ids_in(signal)),
                .abi = PERF_SAMPLE_REGS_ABI_64,
                .room = stack_depth(channel, pointer)};
    for (int index = 0; index < REGISTERS; index++)
        sample.registers[index] = REGISTER(machine, index);
    /* After the stack comes how much of its room is filled, which is all of it. */
    struct iovec parts[] = {{&sample, sizeof sample},
                            {(void *)(uintptr_t)pointer, sample.room},
                            {&sample.room, sizeof sample.room}};
    if (sample.room)
        sample.header.size += sample.room + sizeof sample.room;
    publish(channel, parts, sample.room ? ARRAY_LENGTH(parts) : 1, sample.id.time);
    errno = error;
}

void channel_fork(struct channel *channel, struct thread_ids ids, int parent)
{
    struct sample_id now = sample_id_now(ids);
    struct {
        struct perf_event_header header;
        uint32_t pid, parent, tid, parent_tid;
        uint64_t time;
        struct sample_id id;
    } record = {.header = {PERF_RECORD_FORK, 0, sizeof record},
                .pid = now.pid,
                .parent = parent,
                .tid = now.tid,
                .time = now.time,
                .id = now};
    publish(channel, &(struct iovec){&record, sizeof record}, 1, now.time);
}

void channel_exec(struct channel *channel, struct thread_ids ids)
{
    struct sample_id now = sample_id_now(ids);
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        char name[8];
        struct sample_id id;
    } record = {.header = {PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, sizeof record},
                .pid = now.pid,
                .tid = now.tid,
                .id = now};
    publish(channel, &(struct iovec){&record, sizeof record}, 1, now.time);
}
