/* The translated feed: a preloaded library that runs a program's threads in translated code.
 *
 * It runs between any two of the program's instructions. So it has a stack of its own, touches no
 * vector register, and uses neither the C library nor thread-local storage. It never runs a signal
 * handler either: a signal that interrupts it is put off. See signals.c. */
#pragma once
#include <asm/prctl.h>
#include <sys/syscall.h>

#include "../exact/model.h"
#include "channel.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11 };
enum { SYSCALL_CLONE3 = 435 }; /* which older headers lack */
enum birth { BORN_AS_THREAD, BORN_BY_FORK, BORN_BY_VFORK };
enum { SEQUENCE_WORD_OFFSET = 8 };           /* of rseq_cs, in the kernel's struct rseq */
enum { NO_THREAD = 0, NOT_TRANSLATED = -1 }; /* values of `tid` */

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
    bool is_escaping; /* it is in an exec of a program that will not be translated */
    uint32_t sample_weight;
    uint64_t next_ip; /* after the system call at `ip` */
    uint64_t stack_top;
    uint64_t sequence_word;   /* the address that would start a restartable sequence, or 0 */
    struct tally *tallies;    /* of the blocks that it has run */
    struct tally *just_begun; /* the block that it has been counted as running, but has not run */
    struct thread *thread;

    /* claim_guest zeroes all that comes before these. */
    int tid;
    struct guest *next;
};

/* One translated request. */
struct unit {
    uint64_t window, start, end;         /* in the program's own code */
    uint64_t targets_start, targets_end; /* of its jumps to other units */
    uint8_t *code;
    const struct position *positions;
    uint32_t code_size, position_count, stop_count, block_count;
    struct block *blocks;
    bool is_dropped;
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

/* start.c */
extern struct channel *channel;
bool start_process(char **arguments, char **environment);

/* stops.c. What returns code returns where the thread is to go on. */
void *handle_stop(struct stop *stop, struct guest *guest);
void *continue_at(struct guest *guest, uint64_t ip);
/* Lets deferred signals in on the way to `code`. The guest must hold the program's state at `ip`.
 */
void *with_signals(struct guest *guest, uint64_t ip, void *code);

/* accesses.c */
void *handle_access(struct stop *stop, struct guest *guest);
void begin_sample(struct stop *stop, struct guest *guest);
/* Brings the totals of a thread's sites up to date. Any thread may call it, at any time. */
void publish_tallies(const struct guest *guest);

/* guests.c */
extern struct guest *guests;
extern uint32_t tally_end;
void size_guests(uint64_t address_space);
/* Returns NULL if there is no memory. */
struct guest *claim_guest(void);
/* Makes the calling thread that guest, and returns whether the model could take it. */
bool become_guest(struct guest *guest);
void end_guest(struct guest *guest);
void forget_other_guests(struct guest *guest);
/* Returns NULL if the calling thread is not translated. */
struct guest *calling_guest(void);

/* leaving.c */
extern char program_name[sizeof channel->departures->first];
void report_departure(enum departure reason);
/* Makes each of the process's threads go on natively, as soon as it notices. */
void depart(enum departure reason);
bool must_leave(void);
void *leave_at(struct guest *guest, uint64_t ip);
/* The program then makes its system call itself. */
void *leave_before_call(struct guest *guest, enum departure reason);
void report_seen_time(void);
void restart_seen_time(void);

/* code_cache.c */
extern int code_lock; /* held to add or drop code, and to change the mappings that it came from */
extern uint64_t *branch_table;
bool open_code_cache(uint64_t address_space);
/* Unmaps the room that is not yet in use, so that the cache is full. */
void shrink_code_cache(void);
struct block *find_block(uint64_t ip);
/* Stores the offsets of the window's blocks in the request. */
void list_known_blocks(struct request *request);
/* Returns false if the cache is full. */
bool add_unit(uint64_t window, const struct reply *reply);
void link_jump(struct stop *jump, const struct block *target);
void link_indirectly(struct block *target);
/* Returns NULL if the address is not in translated code. */
struct unit *unit_at(const void *code);
const struct position *position_at(const struct unit *unit, const uint8_t *code);
bool is_in_dropped_code(const struct stop *stop);
void drop_unit(struct unit *unit);
void drop_code(uint64_t start, uint64_t size);

/* translating.c */
/* Returns NULL if the address cannot be executed, or after it has called `depart`. */
struct block *block_at(uint64_t ip);
void forget_code_ranges(uint64_t start, uint64_t size);
bool has_translator(void);

/* syscalls.c */
void *handle_syscall(struct guest *guest);
void *finish_syscall(struct guest *guest, long result);
void end_failed_exec(struct guest *guest);

/* children.c */
void *handle_clone(struct guest *guest, long number, const uint64_t *arguments);
void *start_child(struct guest *child);

/* signals.c */
extern int actions_lock;
void take_over_handlers(void);
void give_back_handlers(void);
long handle_sigaction(const uint64_t *arguments);
_Noreturn void handle_sigreturn(struct guest *guest);
void defer_all_signals(struct guest *guest);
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
