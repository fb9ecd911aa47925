/* Signals. The kernel calls on_signal in place of each of the program's handlers, with the same
 * mask and flags. That rewrites the signal's frame to show the program's own state, and starts the
 * program's handler in translated code.
 *
 * The program's state is known at a fault, in a system call, and wherever the runtime chooses. A
 * signal that comes at any other moment is deferred: it is blocked and sent again, and with_signals
 * lets it in when the thread next stops between two of the program's instructions. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <ucontext.h>

#include "feed.h"

#define FAULTS                                                                                     \
    (BIT_OF(SIGSEGV) | BIT_OF(SIGBUS) | BIT_OF(SIGILL) | BIT_OF(SIGFPE) | BIT_OF(SIGTRAP) |        \
     BIT_OF(SIGSYS))
enum { LAST_SIGNAL = 64 };
/* The flags in which the kernel's action may differ from the program's. */
#define EMULATED_FLAGS (SA_SIGINFO | SA_NODEFER | (uint64_t)(unsigned)SA_RESETHAND)

typedef void handler(int signal, siginfo_t *info, void *context);

/* As the kernel has it. */
struct action {
    uint64_t handler, flags, restorer, mask;
};

__attribute__((used, visibility("hidden"))) const uint64_t all_but_faults = ~FAULTS;
int actions_lock;
/* The program's latest handler for each signal. One is never taken out, since a signal for it may
 * be on its way. */
static struct action actions[LAST_SIGNAL + 1];

/* Where a context has each register, by the register's number. */
static const uint8_t places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};

static long set_action(int signal, const struct action *action, struct action *old)
{
    return RAW_SYSCALL(SYS_rt_sigaction, signal, action, old, MASK_BYTES);
}

void defer_all_signals(struct guest *guest)
{
    uint64_t all = UINT64_MAX, before = 0;
    RAW_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, MASK_BYTES);
    guest->deferred |= ~before;
}

void defer_signal(struct guest *guest, int signal, siginfo_t *info, ucontext_t *context)
{
    uint64_t bit = BIT_OF(signal);
    *mask_in(context) |= bit;
    __atomic_fetch_or(&guest->deferred, bit, __ATOMIC_RELAXED);
    RAW_SYSCALL(SYS_rt_tgsigqueueinfo, RAW_SYSCALL(SYS_getpid), guest->tid, signal, info);
}

static void restore_at_fault(const struct guest *guest, const struct unit *unit, greg_t *registers)
{
    const struct position *position = position_at(unit, (const uint8_t *)registers[REG_RIP]);
    registers[REG_RIP] = unit->window + position->ip;
    registers[REG_R11] = guest->state.registers[R11];
    if (position->borrowed != NO_REGISTER)
        registers[places[position->borrowed]] = guest->state.borrowed;
}

static void restore_from_guest(struct guest *guest, greg_t *registers)
{
    for (size_t number = 0; number < ARRAY_LENGTH(places); number++)
        registers[places[number]] = guest->state.registers[number];
    registers[REG_RIP] = guest->ip;
    registers[REG_EFL] = flags_of(guest);
    guest->unblocking = 0;
    feed_uncount_block(guest);
}

bool restore_program_state(struct guest *guest, ucontext_t *context, bool is_fault)
{
    greg_t *registers = context->uc_mcontext.gregs;
    const uint8_t *code = (const uint8_t *)registers[REG_RIP];
    const struct unit *unit = is_fault ? unit_at(code) : NULL;
    if (unit)
        restore_at_fault(guest, unit, registers);
    else if (code == after_unblocking)
        restore_from_guest(guest, registers);
    else if (code == after_sigreturn || (code >= syscall_window && code <= syscall_instruction))
        registers[REG_RIP] = guest->ip;
    else if (code == after_syscall)
        registers[REG_RIP] = registers[REG_RCX] = guest->next_ip;
    else /* the program may have jumped to where there is no code */
        return is_fault && (uintptr_t)code == guest->ip;
    return true;
}

/* The kernel cannot be left to do this, since it would do so for a signal that is then deferred. */
static void reset_if_one_shot(int signal)
{
    struct action action = actions[signal];
    if (action.flags & (unsigned)SA_RESETHAND) {
        action.handler = (uintptr_t)SIG_DFL;
        set_action(signal, &action, NULL);
    }
}

/* A summons must not move the thread in the middle of on_signal, nor be interrupted itself. */
static uint64_t added_mask(int signal)
{
    return signal == SUMMONS_SIGNAL ? UINT64_MAX : BIT_OF(SUMMONS_SIGNAL);
}

/* The kernel also always blocks the signal, or a second one could be deferred before the first.
 * This returns what it has blocked that the program would not have. */
static uint64_t blocked_against_wish(int signal, ucontext_t *context)
{
    uint64_t blocked = added_mask(signal) & ~*mask_in(context) & ~BIT_OF(signal);
    if (actions[signal].flags & SA_NODEFER)
        blocked |= BIT_OF(signal);
    return blocked & ~actions[signal].mask;
}

static void run_handler_natively(int signal, siginfo_t *info, ucontext_t *context)
{
    handler *run = (handler *)LOAD(actions[signal].handler);
    uint64_t unblocking = blocked_against_wish(signal, context);
    reset_if_one_shot(signal);
    if (unblocking)
        RAW_SYSCALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &unblocking, NULL, MASK_BYTES);
    run(signal, info, context);
}

void take_context(struct guest *guest, const ucontext_t *context)
{
    for (size_t number = 0; number < ARRAY_LENGTH(places); number++)
        guest->state.registers[number] = context->uc_mcontext.gregs[places[number]];
    guest->signal_stack = (uintptr_t)context->uc_stack.ss_sp;
    guest->signal_stack_size = context->uc_stack.ss_size;
}

_Noreturn static void start_handler(struct guest *guest, int signal, siginfo_t *info,
                                    ucontext_t *context)
{
    /* The handler's own mask may keep blocked what was only deferred. */
    uint64_t handler_mask = actions[signal].mask | BIT_OF(signal);
    __atomic_fetch_and(&guest->deferred, ~handler_mask, __ATOMIC_RELAXED);
    __atomic_fetch_or(&guest->deferred, blocked_against_wish(signal, context), __ATOMIC_RELAXED);

    take_context(guest, context);
    uint64_t *registers = guest->state.registers;
    registers[RAX] = 0;
    registers[RDI] = signal;
    registers[RSI] = (uintptr_t)info;
    registers[RDX] = (uintptr_t)context;
    registers[RSP] = (uintptr_t)context - sizeof(void *); /* at the return address */
    guest->ip = LOAD(actions[signal].handler);
    reset_if_one_shot(signal);
    resume_guest();
}

/* When the handler returns, the instruction faults again and the kernel ends the process. */
static void die_of_own_fault(int signal)
{
    static const char message[] = "hwcount: the program ends because the translator's runtime has "
                                  "failed. Measure it with another source.\n";
    RAW_SYSCALL(SYS_write, 2, message, sizeof message - 1);
    set_action(signal, &(struct action){(uintptr_t)SIG_DFL, 0, 0, 0}, NULL);
}

static void on_signal(int signal, siginfo_t *info, void *pointer)
{
    ucontext_t *context = pointer;
    if (feed_takes_signal(signal, info, context))
        return;
    struct guest *guest = calling_guest();
    if (!guest)
        return run_handler_natively(signal, info, context);
    greg_t *registers = context->uc_mcontext.gregs;
    void *code = (void *)registers[REG_RIP];
    bool is_fault = BIT_OF(signal) & FAULTS && info->si_code > 0;
    if (restore_program_state(guest, context, is_fault)) {
        if (is_fault && info->si_addr == code)
            info->si_addr = (void *)registers[REG_RIP];
        /* No signal is deferred in a system call, and after one such as sigsuspend the frame may
         * rightly block one that has been deferred since. */
        if (code != after_syscall)
            *mask_in(context) &= ~LOAD(guest->deferred);
        start_handler(guest, signal, info, context);
    }
    if (is_fault)
        die_of_own_fault(signal);
    else
        defer_signal(guest, signal, info, context);
}

_Noreturn void handle_sigreturn(struct guest *guest)
{
    defer_all_signals(guest);
    guest->deferred = 0; /* the frame has the mask that is to follow */
    greg_t *registers = ((ucontext_t *)guest->state.registers[RSP])->uc_mcontext.gregs;
    guest->ip = registers[REG_RIP];
    registers[REG_RIP] = (uintptr_t)after_sigreturn;
    return_from_signal();
}

static bool is_handler(uint64_t handler)
{
    return handler != (uintptr_t)SIG_DFL && handler != (uintptr_t)SIG_IGN;
}

static long install(int signal, struct action action, struct action *old)
{
    if (is_handler(action.handler)) {
        actions[signal] = action;
        action.handler = (uintptr_t)on_signal;
        action.flags = (action.flags & ~EMULATED_FLAGS) | SA_SIGINFO;
        action.mask |= added_mask(signal);
    }
    return set_action(signal, &action, old);
}

/* Turns the kernel's action into the one that the program asked for. */
static void disguise(struct action *action, const struct action *asked)
{
    if (action->handler == (uintptr_t)on_signal) {
        action->handler = asked->handler;
        action->flags = (action->flags & ~EMULATED_FLAGS) | (asked->flags & EMULATED_FLAGS);
        action->mask &= asked->mask;
    }
}

long handle_sigaction(const uint64_t *arguments)
{
    unsigned signal = arguments[0];
    const struct action *wanted = (const struct action *)arguments[1];
    struct action *old = (struct action *)arguments[2];
    if (signal > LAST_SIGNAL || arguments[3] != MASK_BYTES)
        return -EINVAL;
    if (wanted && !(can_read((uintptr_t)wanted) && can_read((uintptr_t)&wanted->mask)))
        return -EFAULT;
    model_lock(&actions_lock);
    struct action asked_before = actions[signal];
    long result = wanted ? install(signal, *wanted, old) : set_action(signal, NULL, old);
    if (!result && old)
        disguise(old, &asked_before);
    model_unlock(&actions_lock);
    return result;
}

bool is_taken_over(int signal)
{
    struct action action = {0};
    return !set_action(signal, NULL, &action) && action.handler == (uintptr_t)on_signal;
}

bool has_handler(int signal)
{
    struct action action = {0};
    return !set_action(signal, NULL, &action) && is_handler(action.handler);
}

void take_over_handler(int signal)
{
    struct action action = {0};
    model_lock(&actions_lock);
    if (!set_action(signal, NULL, &action) && is_handler(action.handler) &&
        action.handler != (uintptr_t)on_signal)
        install(signal, action, NULL);
    model_unlock(&actions_lock);
}

void take_over_handlers(void)
{
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        take_over_handler(signal);
}

void give_back_handlers(void)
{
    struct action action = {0};
    model_lock(&actions_lock);
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        if (!set_action(signal, NULL, &action) && action.handler == (uintptr_t)on_signal) {
            disguise(&action, &actions[signal]);
            set_action(signal, &action, NULL);
        }
    model_unlock(&actions_lock);
}
