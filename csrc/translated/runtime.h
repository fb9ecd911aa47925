/* The runtime: a library that runs a program's threads in translated code. It is linked with one of
 * two feeds, which pass what it sees to a model: see feed.h.
 *
 * It runs between any two of the program's instructions. So it has a stack of its own, touches no
 * vector register, and uses neither the C library nor thread-local storage. It never runs a signal
 * handler either: a signal that interrupts it is put off. See signals.c. */
#pragma once
#include <asm/prctl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "../common/compiler.h"
#include "../exact/permits.h"
#include "channel.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11 };
enum { SYSCALL_RSEQ = 334, SYSCALL_CLONE3 = 435 }; /* which older headers lack */
enum birth { BORN_AS_THREAD, BORN_BY_FORK, BORN_BY_VFORK };
enum { NO_THREAD = 0, NOT_TRANSLATED = -1 }; /* values of `tid` */

/* glibc keeps this signal for itself, and lets no thread block it. */
enum { SUMMONS_SIGNAL = 33, MASK_BYTES = 8 };
#define BIT_OF(signal) (UINT64_C(1) << ((signal)-1))

/* One of the program's threads. %gs points here, and the runtime's stack lies just below. */
struct guest {
    struct guest_state state;

    /* switching.c knows the offsets of these. */
    struct guest *self;
    uint64_t status_flags; /* as lahf and seto give them */
    uint64_t other_flags;  /* as pushf does */
    uint64_t resume;       /* the code that is about to run */
    uint64_t ip;           /* where the program stands, whenever a signal could be delivered */
    uint64_t deferred;     /* the signals that the runtime has blocked, and the program has not */
    uint64_t unblocking;   /* those of them that are about to be let in */
    uint64_t signal_stack, signal_stack_size;
    uint64_t earlier_mask;

    enum birth birth;
    unsigned variant; /* of the code that it is to run */
    bool is_in_exec;
    uint64_t next_ip; /* after the system call at `ip` */

    /* claim_guest zeroes all that comes before these. */
    int tid;
    struct guest *next;
    uint64_t feed[16]; /* room for the feed's own structure */
};

/* One translated request. */
struct unit {
    uint64_t window, start, end;         /* in the program's own code */
    uint64_t targets_start, targets_end; /* of its jumps to other units */
    uint8_t *code;
    const struct position *positions;
    uint32_t code_size, position_count, stop_count, block_count;
    struct block *blocks;
    uint64_t checksum; /* of the program's code */
    uint32_t epoch;    /* in which that was last found to be right */
    int32_t mapping;   /* the feed's number for the one that holds the code */
    uint8_t variant;
    bool may_change, is_dropped;
};

struct block {
    uint64_t ip;
    uint8_t *code;
    uint8_t *indirect_entry; /* made when an indirect branch first comes here */
    struct unit *unit;
    struct block *next; /* in its bucket */
};

#pragma GCC visibility push(hidden)
/* switching.c */
extern uint8_t enter_runtime[], branch_miss[], syscall_window[], syscall_instruction[],
    after_syscall[], after_unblocking[], after_sigreturn[];
/* Goes on at guest->ip, with the registers that the guest holds. */
_Noreturn void resume_guest(void);
_Noreturn void return_from_signal(void);
/* Makes the guest's system call. A child begins in start_child. */
long clone_guest(struct guest *child);

/* What a thread needs from the program's stack in order to go on natively. That may be short. */
struct native_frame {
    uint64_t unblocking;
    uint64_t registers[7]; /* those that a system call takes or changes, in order */
    uint64_t flags, ip;
    char red_zone[128];
};
/* It stores NO_THREAD in `tid` once it needs the guest no more. */
_Noreturn void return_to_native(struct native_frame *frame, struct guest *guest, int *tid);
/* Returns in translated code if `start` returns true, having made the calling thread a guest. */
void call_and_enter(void *first, void *second, bool start(void *first, void *second));

/* start.c */
extern struct channel *channel;
bool open_channel(int file);
uint64_t allowed_address_space(void);
/* Returns why the calling thread cannot be translated, or NO_DEPARTURE. */
enum departure obstacle_in_thread(void);
bool start_process(char **arguments, char **environment);

/* stops.c. What returns code returns where the thread is to go on. */
void *handle_stop(struct stop *stop, struct guest *guest);
void *continue_at(struct guest *guest, uint64_t ip);
/* Lets deferred signals in on the way to `code`. The guest must hold the program's state at `ip`.
 */
void *with_signals(struct guest *guest, uint64_t ip, void *code);

/* operands.c */
typedef void part_visitor(const struct stop *stop, struct guest *guest, uint64_t address,
                          uint64_t size);
uint64_t address_of(const struct stop *stop, const struct guest *guest);
/* Calls `visit` for each run of bytes that the stop's access uses. */
void visit_parts(const struct stop *stop, struct guest *guest, part_visitor *visit);

/* locks.c */
void model_lock(int *word);
void model_unlock(int *word);
/* Unlike nanosleep, this leaves the thread able to restart a call that a signal has interrupted. */
void sleep_briefly(long nanoseconds);

/* guests.c */
extern struct guest *guests;
extern uint32_t tally_end;
void size_guests(uint64_t address_space);
/* Returns NULL if there is no memory. */
struct guest *claim_guest(void);
/* Makes the calling thread that guest, and returns whether the feed could take it. */
bool become_guest(struct guest *guest);
/* Zeroes its permits and its tallies. */
void clear_tallies(struct guest *guest);
void set_variant(struct guest *guest, unsigned variant);
/* Call it in the child of a fork. `guest` may be NULL. */
void forget_other_guests(struct guest *guest);
/* These return NULL if the thread is not translated. */
struct guest *guest_of(int tid);
struct guest *calling_guest(void);

/* leaving.c */
extern char program_name[sizeof channel->departures->first];
void report_departure(enum departure reason);
/* Makes each of the process's threads go on natively, as soon as it notices. */
void depart(enum departure reason);
/* Returns why the process has departed, or NO_DEPARTURE. */
enum departure present_departure(void);
/* No thread may be translated. */
void forget_departure(void);
/* Once this is true for a guest, it stays so until the guest has left. */
bool must_leave(struct guest *guest);
void *leave_at(struct guest *guest, uint64_t ip);
/* This is for feed_leave. It needs nothing of the program's, but the guest can never be reused. */
void *leave_for_good(struct guest *guest, uint64_t ip);
/* The program then makes its system call itself. */
void *leave_before_call(struct guest *guest, enum departure reason);
void report_seen_time(void);
void restart_seen_time(void);

/* code_cache.c */
extern int code_lock; /* held to add or drop code, and to change the mappings that it came from */
bool open_code_cache(uint64_t address_space);
/* Unmaps the room that is not yet in use, so that the cache is full. */
void shrink_code_cache(void);
/* Returns NULL if there is no memory. */
uint64_t *branch_table_for(unsigned variant);
struct block *find_block(uint64_t ip, unsigned variant);
/* Stores the offsets of the window's blocks in the request. */
void list_known_blocks(struct request *request);
/* Returns false if the cache is full. */
bool add_unit(const struct request *request, const struct reply *reply, int32_t mapping);
void link_jump(struct stop *jump, const struct block *target);
void link_indirectly(struct block *target);
/* Returns NULL if the address is not in translated code. */
struct unit *unit_at(const void *code);
const struct position *position_at(const struct unit *unit, const uint8_t *code);
bool is_in_dropped_code(const struct stop *stop);
void drop_unit(struct unit *unit);
void drop_code(uint64_t start, uint64_t size);
/* Call it when threads have run natively, and so may have changed any code. */
void begin_epoch(void);
extern uint32_t epoch;
/* Returns whether the unit still fits the program's code, and drops it if not. */
bool confirm_unit(struct unit *unit);

/* translating.c */
/* Returns NULL if the address cannot be executed, or after it has called `depart`. */
struct block *block_at(uint64_t ip, unsigned variant);
bool is_program_code(uint64_t ip);
void forget_code_ranges(uint64_t start, uint64_t size);

/* syscalls.c */
void *handle_syscall(struct guest *guest);
void *finish_syscall(struct guest *guest, long result);

/* children.c */
void *handle_clone(struct guest *guest, long number, const uint64_t *arguments);
void *start_child(struct guest *child);

/* signals.c */
extern int actions_lock;
bool has_handler(int signal);
void take_over_handler(int signal);
void take_over_handlers(void);
void give_back_handlers(void);
long handle_sigaction(const uint64_t *arguments);
_Noreturn void handle_sigreturn(struct guest *guest);
void defer_all_signals(struct guest *guest);
/* Returns whether the runtime would get this signal. */
bool is_taken_over(int signal);
/* Puts the program's own state into a signal's context, and returns whether that is known. */
bool restore_program_state(struct guest *guest, ucontext_t *context, bool is_fault);
void defer_signal(struct guest *guest, int signal, siginfo_t *info, ucontext_t *context);
/* Gives the guest the general registers and the signal stack of a context. */
void take_context(struct guest *guest, const ucontext_t *context);
#pragma GCC visibility pop

/* Returns a negative errno on failure. */
INLINE long raw_syscall6(long number, uint64_t first, uint64_t second, uint64_t third,
                         uint64_t fourth, uint64_t fifth, uint64_t sixth)
{
    register uint64_t r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth;
    register uint64_t r9 __asm__("r9") = sixth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define PADDED_SYSCALL(number, first, second, third, fourth, ...)                                  \
    raw_syscall6(number, (uint64_t)(first), (uint64_t)(second), (uint64_t)(third),                 \
                 (uint64_t)(fourth), 0, 0)
/* It takes a number, and up to four arguments of any type. */
#define RAW_SYSCALL(...) PADDED_SYSCALL(__VA_ARGS__, 0, 0, 0, 0, 0)

/* Returns whether the 8 bytes at `address` can be read, in the way of common/readable.h. */
INLINE bool can_read(uint64_t address)
{
    enum { INVALID_REQUEST = -22 };
    return address && RAW_SYSCALL(SYS_rt_sigprocmask, -1, address, 0, 8) == INVALID_REQUEST;
}

/* Returns whether the aligned word at `address` can be written. It leaves the word as it is. */
INLINE bool can_write(uint64_t address)
{
    enum { PRIVATE_WAKE_OP = 128 | 5, ADD_NOTHING = 1 << 28 };
    uint32_t unused = 0;
    return raw_syscall6(SYS_futex, (uintptr_t)&unused, PRIVATE_WAKE_OP, 0, 0, address,
                        ADD_NOTHING) >= 0;
}

INLINE uint64_t *mask_in(ucontext_t *context) { return (uint64_t *)&context->uc_sigmask; }

/* Returns the address of a plain access whose operand has no special addressing. */
INLINE uint64_t simple_address(const struct stop *stop, const struct guest *guest)
{
    const struct operand *operand = &stop->operand;
    uint64_t base = operand->base == NO_REGISTER ? 0 : guest->state.registers[operand->base];
    uint64_t index = operand->index == NO_REGISTER ? 0 : guest->state.registers[operand->index];
    return base + index * operand->scale + stop->displacement;
}

INLINE bool is_simple(const struct operand *operand)
{
    return operand->kind == STOP_ACCESS && !operand->addressing && operand->index <= NO_REGISTER;
}

/* Returns the stop's tally, or the place of its site. */
INLINE void *tally_of(const struct stop *stop, struct guest *guest)
{
    return (char *)guest + stop->tally;
}

INLINE struct permits *permits_of(struct guest *guest)
{
    return (struct permits *)((char *)guest + PERMITS_AT);
}

/* lahf leaves five of the flags in the second byte, and seto leaves the sixth in the first. */
enum { LAHF_FLAGS = 0xd5, OVERFLOW_BIT = 11, DIRECTION_FLAG = 1 << 10 };

INLINE uint64_t flags_of(const struct guest *guest)
{
    uint64_t others = guest->other_flags & ~(uint64_t)(LAHF_FLAGS | 1 << OVERFLOW_BIT);
    uint64_t overflow = (guest->status_flags & 1) << OVERFLOW_BIT;
    return others | (guest->status_flags >> 8 & LAHF_FLAGS) | overflow;
}

/* Call it before the program goes on from a stop in any other way than through its probe. */
INLINE void take_flags_from_probe(const struct stop *stop, struct guest *guest)
{
    if (stop->traits & FLAGS_IN_PROBE)
        guest->status_flags = guest->state.probe_flags;
}
