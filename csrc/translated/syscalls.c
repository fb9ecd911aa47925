/* The program's system calls. Most are made as they are, and these few need the runtime's care. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>

#include "feed.h"

/* Older headers lack these. */
enum {
    SYSCALL_PKEY_MPROTECT = 329,
    ENABLE_SHADOW_STACK = 0x5001,
    SET_SYSCALL_USER_DISPATCH = 59,
};

void *finish_syscall(struct guest *guest, long result)
{
    guest->state.registers[RAX] = result;
    guest->state.registers[RCX] = guest->next_ip;
    guest->state.registers[R11] = flags_of(guest);
    return continue_at(guest, guest->next_ip);
}

/* This is only for a call that does not wait, since signals are deferred until it ends. */
static long make_call(long number, const uint64_t *arguments)
{
    return raw_syscall6(number, arguments[0], arguments[1], arguments[2], arguments[3],
                        arguments[4], arguments[5]);
}

static void forget_code(uint64_t start, uint64_t size)
{
    forget_code_ranges(start, size);
    drop_code(start, size);
}

static void forget_code_before(long number, const uint64_t *arguments)
{
    if (number == SYS_shmdt) /* its size is not known, but code in shared memory checks itself */
        forget_code_ranges(arguments[0], 1);
    else if (number != SYS_shmat)
        forget_code(arguments[0], arguments[1]);
    if (number == SYS_mremap && arguments[3] & MREMAP_FIXED)
        forget_code(arguments[4], arguments[2]);
}

static long change_mappings(struct guest *guest, long number, const uint64_t *arguments)
{
    bool only_adds = number == SYS_mmap && !(arguments[3] & MAP_FIXED);
    if (!only_adds) {
        model_lock(&code_lock);
        forget_code_before(number, arguments);
    }
    long result = make_call(number, arguments);
    if (!only_adds)
        model_unlock(&code_lock);
    feed_after_syscall(guest, number, arguments, result);
    return result;
}

static long register_sequences(struct guest *guest, const uint64_t *arguments)
{
    long result = make_call(SYSCALL_RSEQ, arguments);
    feed_after_syscall(guest, SYSCALL_RSEQ, arguments, result);
    return result;
}

static void *handle_arch_prctl(struct guest *guest, const uint64_t *arguments)
{
    if (arguments[0] == ARCH_SET_GS)
        return leave_before_call(guest, DEPARTED_GS);
    if (arguments[0] == ENABLE_SHADOW_STACK)
        return leave_before_call(guest, DEPARTED_SHADOW_STACK);
    long result = make_call(SYS_arch_prctl, arguments);
    if (arguments[0] == ARCH_SET_FS && !result)
        guest->state.fs_base = arguments[1];
    return finish_syscall(guest, result);
}

/* A filter could kill the program for one of the runtime's own calls. Libraries try these calls
 * with no filter, only to learn what the kernel has. */
static bool restricts_syscalls(long number, const uint64_t *arguments)
{
    enum { STRICT_MODE = 0, FILTER_MODE = 1 };
    if (number == SYS_seccomp)
        return arguments[0] == FILTER_MODE ? arguments[2]
                                           : arguments[0] == STRICT_MODE && !arguments[1];
    return arguments[0] == PR_SET_SECCOMP || arguments[0] == SET_SYSCALL_USER_DISPATCH;
}

/* The runtime's mappings were sized for the limits at its start, and count against the new one. */
static bool leaves_too_little_memory(int resource, uint64_t new_limit)
{
    enum { PART_FOR_FEED = 4 };
    struct rlimit old = {0};
    if ((resource != RLIMIT_AS && resource != RLIMIT_DATA) || !can_read(new_limit))
        return false;
    RAW_SYSCALL(SYS_prlimit64, 0, resource, NULL, &old);
    rlim_t bytes = ((const struct rlimit *)new_limit)->rlim_cur;
    return bytes < old.rlim_cur && bytes / PART_FOR_FEED < feed_reserved_bytes();
}

static bool lowers_memory_limit(long number, const uint64_t *arguments)
{
    if (number == SYS_setrlimit)
        return leaves_too_little_memory(arguments[0], arguments[1]);
    int pid = arguments[0];
    bool is_own = !pid || pid == RAW_SYSCALL(SYS_getpid);
    return is_own && leaves_too_little_memory(arguments[1], arguments[2]);
}

static void *leave_for_memory_limit(struct guest *guest)
{
    depart(DEPARTED_NO_MEMORY);
    defer_all_signals(guest);
    feed_end_thread(guest, false);
    feed_give_up_memory();
    model_lock(&code_lock);
    shrink_code_cache();
    model_unlock(&code_lock);
    return feed_leave(guest, guest->ip);
}

static void finish_process(struct guest *guest, bool escapes)
{
    feed_finish_process(guest, escapes);
    report_seen_time();
}

/* The launch library has put this one into LD_PRELOAD, unless the program went round it. */
static bool preloads_runtime(char *const *environment)
{
    for (; can_read((uintptr_t)environment) && *environment; environment++)
        if (can_read((uintptr_t)*environment) && !strncmp(*environment, "LD_PRELOAD=", 11))
            return strstr(*environment, "/libhwcount_translated");
    return false;
}

static void begin_exec(struct guest *guest, uint64_t environment)
{
    guest->is_in_exec = true;
    finish_process(guest, !preloads_runtime((char *const *)environment));
}

_Noreturn static void end_thread(struct guest *guest, uint64_t status)
{
    defer_all_signals(guest);
    feed_end_thread(guest, true);
    report_seen_time();
    /* Another thread may take this stack as soon as the guest is free. */
    __asm__ volatile("movl %[none], %[tid]\n syscall"
                     : [tid] "=m"(guest->tid)
                     : [none] "i"(NO_THREAD), "a"(SYS_exit), "D"(status)
                     : "rcx", "r11", "memory");
    __builtin_unreachable();
}

void *handle_syscall(struct guest *guest)
{
    const uint64_t *registers = guest->state.registers;
    const uint64_t arguments[] = {registers[RDI], registers[RSI], registers[RDX],
                                  registers[R10], registers[R8],  registers[R9]};
    long number = (int)registers[RAX];
    if (feed_before_syscall(guest, number, arguments))
        return finish_syscall(guest, 0);
    switch (number) {
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYSCALL_PKEY_MPROTECT:
    case SYS_shmat:
    case SYS_shmdt: return finish_syscall(guest, change_mappings(guest, number, arguments));
    case SYS_rt_sigaction: return finish_syscall(guest, handle_sigaction(arguments));
    case SYS_rt_sigreturn: handle_sigreturn(guest);
    case SYS_fork:
    case SYS_vfork:
    case SYS_clone:
    case SYSCALL_CLONE3: return handle_clone(guest, number, arguments);
    case SYSCALL_RSEQ: return finish_syscall(guest, register_sequences(guest, arguments));
    case SYS_arch_prctl: return handle_arch_prctl(guest, arguments);
    case SYS_prctl:
    case SYS_seccomp:
        if (restricts_syscalls(number, arguments))
            return leave_before_call(guest, DEPARTED_SANDBOX);
        break;
    case SYS_setrlimit:
    case SYS_prlimit64:
        if (lowers_memory_limit(number, arguments))
            return leave_for_memory_limit(guest);
        break;
    case SYS_ptrace:
        if (arguments[0] == PTRACE_TRACEME)
            return leave_before_call(guest, DEPARTED_TRACED);
        break;
    case SYS_execve: begin_exec(guest, arguments[2]); break;
    case SYS_execveat: begin_exec(guest, arguments[3]); break;
    case SYS_exit_group: finish_process(guest, false); break;
    case SYS_exit: end_thread(guest, arguments[0]);
    }
    return with_signals(guest, guest->ip, syscall_window);
}
