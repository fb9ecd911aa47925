/* Bringing threads into translated code and out of it, with a signal.
 *
 * A thread that waits in a system call is to notice no more of this than it would of being stopped
 * and continued. So the call is restarted in the way that the kernel would restart it then. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "../common/lines.h"
#include "counts_feed.h"

enum { SUMMONS_MAGIC = 0x68776d6f, NO_CALL = -1, SYSCALL_BYTES = 2 };
/* The waits between rounds grow from the first of these to the second. */
enum { SHORTEST_WAIT_NANOSECONDS = 20000, LONGEST_WAIT_NANOSECONDS = 1000000 };
/* The C library blocks all signals for a moment now and then. */
enum { ROUNDS_FOR_BLOCKED = 50, QUIET_ROUNDS = 4, MAX_ROUNDS = 500 };
enum { PATH_BYTES = 64, KNOWN_DEAF = 256 };

/* The threads that have left a summons blocked for long. */
static int deaf_tids[KNOWN_DEAF];
static unsigned arrivals; /* of native threads */

static bool open_task_file(struct lines *lines, const char *tid, const char *name)
{
    char path[PATH_BYTES];
    stpcpy(stpcpy(stpcpy(path, "/proc/self/task/"), tid), name);
    return lines_open(lines, path);
}

struct signal_state {
    bool is_alive, is_pending, is_blocked;
};

static bool has_summons(const char *line, const char *key)
{
    char *end;
    return !strncmp(line, key, strlen(key)) &&
           strtoull(line + strlen(key), &end, 16) & BIT_OF(SUMMONS_SIGNAL);
}

static struct signal_state read_signal_state(const char *tid)
{
    struct signal_state state = {0};
    struct lines lines;
    if (!open_task_file(&lines, tid, "/status"))
        return state;
    while (lines_next(&lines)) {
        if (!strncmp(lines.line, "State:\t", strlen("State:\t")))
            state.is_alive = !strchr("ZX", lines.line[strlen("State:\t")]);
        state.is_pending |= has_summons(lines.line, "SigPnd:");
        state.is_blocked |= has_summons(lines.line, "SigBlk:");
    }
    lines_close(&lines);
    return state;
}

/* It tells whether a thread is still in the call in which it was seen. */
static uint64_t fingerprint(uint64_t first_argument, uint64_t stack, uint64_t ip)
{
    return (first_argument * HASH_MULTIPLIER + stack) * HASH_MULTIPLIER + ip;
}

/* A signal's handler cannot learn which call was interrupted, so the summons tells it. The file has
 * the call's number, its six arguments, the stack pointer and the address after the instruction. */
static void describe_present_call(const char *tid, siginfo_t *info)
{
    struct lines lines;
    info->si_uid = NO_CALL;
    if (!open_task_file(&lines, tid, "/syscall"))
        return;
    if (lines_next(&lines) && lines.line[0] >= '0' && lines.line[0] <= '9') {
        uint64_t words[8] = {0};
        char *rest;
        info->si_uid = strtoull(lines.line, &rest, 10);
        for (size_t index = 0; index < ARRAY_LENGTH(words) && *rest == ' '; index++)
            words[index] = strtoull(rest + strlen(" 0x"), &rest, 16);
        info->si_ptr = (void *)fingerprint(words[0], words[6], words[7]);
    }
    lines_close(&lines);
}

static void send_summons(int tid, const char *name)
{
    siginfo_t info = {.si_signo = SUMMONS_SIGNAL, .si_code = SI_QUEUE, .si_errno = SUMMONS_MAGIC};
    if (!guest_of(tid))
        describe_present_call(name, &info);
    RAW_SYSCALL(SYS_rt_tgsigqueueinfo, getpid(), tid, SUMMONS_SIGNAL, &info);
}

/* A thread's state in one round, from the least pressing to the most. */
enum progress { HAS_COME, IS_NEW, IS_LATE };

static enum progress summon(int tid, const char *name, unsigned round)
{
    struct signal_state state = read_signal_state(name);
    if (!state.is_alive)
        return HAS_COME;
    if (!state.is_pending) {
        send_summons(tid, name);
        return IS_NEW;
    }
    const struct guest *guest = guest_of(tid);
    bool is_deferred = guest && LOAD(guest->deferred) & BIT_OF(SUMMONS_SIGNAL);
    if (!state.is_blocked || is_deferred)
        return IS_LATE;
    if (round >= ROUNDS_FOR_BLOCKED)
        STORE(deaf_tids[tid % KNOWN_DEAF], tid);
    return LOAD(deaf_tids[tid % KNOWN_DEAF]) == tid ? HAS_COME : IS_LATE;
}

/* The list is read anew, as threads may start others.
 */
static enum progress summon_round(bool has_come(int tid), unsigned round)
{
    long folder = RAW_SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
    int own_tid = RAW_SYSCALL(SYS_gettid);
    enum progress worst = HAS_COME;
    char entries[2048] ALIGNED(8);
    for (long size; (size = RAW_SYSCALL(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            char *end;
            int tid = strtoull(entry->d_name, &end, 10);
            bool is_due = tid && tid != own_tid && !has_come(tid);
            enum progress progress = is_due ? summon(tid, entry->d_name, round) : HAS_COME;
            worst = MAX(worst, progress);
            at += entry->d_reclen;
        }
    }
    RAW_SYSCALL(SYS_close, folder);
    return worst;
}

void summon_threads(bool has_come(int tid))
{
    /* glibc installs a handler with its first thread. Without one, the signal would be fatal. */
    if (!is_taken_over(SUMMONS_SIGNAL))
        return;
    long wait = SHORTEST_WAIT_NANOSECONDS;
    unsigned quiet_rounds = 0;
    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        unsigned arrivals_before = LOAD(arrivals);
        enum progress progress = summon_round(has_come, round);
        /* A translated thread that keeps starting others always has one on its way in or out. */
        quiet_rounds += progress == IS_NEW;
        if (progress == HAS_COME || quiet_rounds > QUIET_ROUNDS)
            return;
        sleep_briefly(wait);
        wait = MIN(2 * wait, LONGEST_WAIT_NANOSECONDS);
        if (LOAD(arrivals) != arrivals_before)
            quiet_rounds = 0;
    }
}

/* Returns the number in a `mov $number, %eax` shortly before a syscall instruction, or NO_CALL. */
static long number_before(const uint8_t *instruction)
{
    enum { MOV_TO_EAX = 0xb8, MOV_BYTES = 5, PREFIX_FOR_R8 = 0x41, RETURN = 0xc3, MOST_BYTES = 20 };
    if (!can_read((uintptr_t)instruction - MOST_BYTES) || !can_read((uintptr_t)instruction) ||
        memcmp(instruction, "\x0f\x05", SYSCALL_BYTES))
        return NO_CALL;
    for (int back = 1; back < MOST_BYTES && instruction[-back] != RETURN; back++) {
        const uint8_t *code = instruction - back;
        if (back >= MOV_BYTES && code[0] == MOV_TO_EAX && code[-1] != PREFIX_FOR_R8)
            return *(const int32_t *)(code + 1);
    }
    return NO_CALL;
}

/* Returns the call that a native thread has just made, or NO_CALL. The thread may have begun it
 * after it was looked at, and then only its code can tell. */
static long native_call(const siginfo_t *info, const greg_t *registers)
{
    if (registers[REG_RCX] != registers[REG_RIP]) /* as a syscall instruction leaves it */
        return NO_CALL;
    uint64_t seen = fingerprint(registers[REG_RDI], registers[REG_RSP], registers[REG_RIP]);
    if ((int)info->si_uid != NO_CALL && (uintptr_t)info->si_ptr == seen)
        return info->si_uid;
    return number_before((const uint8_t *)registers[REG_RIP] - SYSCALL_BYTES);
}

/* Returns the call that goes on with one that gave EINTR, or NO_CALL. restart_syscall knows how
 * much of a timeout is left. The other timeouts here are absolute, or have been counted down. */
static long call_to_go_on(long number, const greg_t *registers)
{
    switch (number) {
    case SYS_nanosleep:
    case SYS_poll:
    case SYS_restart_syscall: return SYS_restart_syscall;
    case SYS_clock_nanosleep:
        return registers[REG_RSI] & TIMER_ABSTIME ? number : SYS_restart_syscall;
    case SYS_futex: return registers[REG_R10] ? SYS_restart_syscall : number;
    case SYS_epoll_wait:
    case SYS_epoll_pwait: return (int)registers[REG_R10] < 0 ? number : NO_CALL;
    case SYS_rt_sigtimedwait: return registers[REG_RDX] ? NO_CALL : number;
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_select:
    case SYS_pselect6:
    case SYS_ppoll:
    case SYS_semop:
    case SYS_msgrcv:
    case SYS_msgsnd: return number;
    default: return NO_CALL;
    }
}

static void restore_vector_registers(const ucontext_t *context)
{
    enum { SOFTWARE_BYTES_AT = 464 };
    const void *state = context->uc_mcontext.fpregs;
    const struct _fpx_sw_bytes *about = (const void *)((const char *)state + SOFTWARE_BYTES_AT);
    uint32_t low = about->xstate_bv, high = about->xstate_bv >> 32;
    if (about->magic1 == FP_XSTATE_MAGIC1)
        __asm__ volatile("xrstor64 (%0)" : : "r"(state), "a"(low), "d"(high) : "memory");
    else
        __asm__ volatile("fxrstor64 (%0)" : : "r"(state) : "memory");
}

/* This does the work of sigreturn, which would make the kernel forget how to restart a call. */
_Noreturn static void resume_from(struct guest *guest, ucontext_t *context)
{
    enum { DISARMS_ITSELF = 1u << 31 }; /* SS_AUTODISARM */
    uint64_t flags = context->uc_mcontext.gregs[REG_EFL];
    take_context(guest, context);
    guest->ip = context->uc_mcontext.gregs[REG_RIP];
    guest->status_flags = (flags & LAHF_FLAGS) << 8 | (flags >> OVERFLOW_BIT & 1);
    guest->deferred = ~*mask_in(context);
    if (context->uc_stack.ss_flags & DISARMS_ITSELF)
        RAW_SYSCALL(SYS_sigaltstack, &context->uc_stack);
    restore_vector_registers(context);
    if (flags & DIRECTION_FLAG)
        __asm__ volatile("std");
    resume_guest();
}

static bool is_summons(const siginfo_t *info)
{
    return info->si_code == SI_QUEUE && info->si_errno == SUMMONS_MAGIC;
}

bool feed_takes_signal(int signal, siginfo_t *info, ucontext_t *context)
{
    if (signal != SUMMONS_SIGNAL || !is_summons(info))
        return false;
    greg_t *registers = context->uc_mcontext.gregs;
    bool was_interrupted = registers[REG_RAX] == -EINTR;
    long call = NO_CALL;
    struct guest *guest = calling_guest();
    if (guest) {
        bool is_after_call = registers[REG_RIP] == (greg_t)after_syscall;
        if (!restore_program_state(guest, context, false)) {
            defer_signal(guest, signal, info, context);
            return true;
        }
        if (is_after_call)
            call = (int)guest->state.registers[RAX];
        else
            *mask_in(context) &= ~LOAD(guest->deferred);
    } else {
        if (!(guest = join()))
            return true;
        FETCH_INCREMENT(arrivals);
        call = was_interrupted ? native_call(info, registers) : NO_CALL;
    }
    long next_call = was_interrupted ? call_to_go_on(call, registers) : NO_CALL;
    if (next_call != NO_CALL) {
        registers[REG_RAX] = next_call;
        registers[REG_RIP] -= SYSCALL_BYTES;
        counted(guest)->is_restarting = true;
    }
    resume_from(guest, context);
}

/* A second summons may have been sent while the first was being answered. */
static void discard_summons(void)
{
    uint64_t set = BIT_OF(SUMMONS_SIGNAL);
    struct timespec no_time = {0};
    siginfo_t info = {0};
    while (RAW_SYSCALL(SYS_rt_sigtimedwait, &set, &info, &no_time, MASK_BYTES) > 0) {
        if (is_summons(&info))
            continue;
        RAW_SYSCALL(SYS_rt_tgsigqueueinfo, getpid(), RAW_SYSCALL(SYS_gettid), SUMMONS_SIGNAL,
                    &info);
        return;
    }
}

/* Its handler would otherwise run before the call, which would then wait for it in vain. */
static bool is_handler_due(const struct guest *guest)
{
    uint64_t pending = 0;
    RAW_SYSCALL(SYS_rt_sigpending, &pending, MASK_BYTES);
    pending &= guest->deferred & ~BIT_OF(SUMMONS_SIGNAL);
    for (; pending; pending &= pending - 1)
        if (has_handler(1 + __builtin_ctzll(pending)))
            return true;
    return false;
}

uint64_t settle_restart(struct guest *guest, uint64_t ip)
{
    discard_summons();
    bool gives_up = counted(guest)->is_restarting && is_handler_due(guest);
    counted(guest)->is_restarting = false;
    if (!gives_up)
        return ip;
    guest->state.registers[RAX] = -EINTR;
    return ip + SYSCALL_BYTES;
}

void *feed_resume(struct guest *guest)
{
    uint64_t ip = guest->ip;
    if (!counted(guest)->is_restarting || must_leave(guest))
        return continue_at(guest, ip);
    guest->next_ip = ip + SYSCALL_BYTES;
    return settle_restart(guest, ip) == ip ? handle_syscall(guest)
                                           : continue_at(guest, guest->next_ip);
}
