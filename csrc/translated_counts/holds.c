/* A process that models itself. While anything has a hold on the model, all the process's threads
 * run translated, and after the last release they all run natively again.
 *
 * A region in a loop releases slowly. The model then lingers, so that the next visit finds the
 * threads translated and the caches warm, unless much work comes in between. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/param.h>

#include "../common/mailbox.h"
#include "../common/own_memory.h"
#include "counts_feed.h"

/* Translating a block takes about as long as running that many instructions. */
enum { LINGERING_INSTRUCTIONS = 10000000, INSTRUCTIONS_FOR_A_BLOCK = 3000 };
enum { INSTRUCTIONS_FOR_A_LINE = 20 }; /* that a string instruction touches */
enum { MAX_LEDGER_BYTES = 256 << 20, PART_OF_ADDRESS_SPACE = 64 };

/* A translated thread needs the runtime to have the signal handlers, and a native one must not find
 * them changed. So they change hands only while all threads wait, in the two phases between. */
enum phase { NATIVE, GATHERING, TRANSLATED, DISMISSING };
enum { LEAVING_WAIT_NANOSECONDS = 20000, MAX_LEAVING_WAITS = 10000 };

static struct {
    int lock;
    int pid;
    unsigned holds, members;
    enum phase phase;   /* a futex */
    uint64_t idle_work; /* the instructions since the last release */
} model;

void reset_holds(void)
{
    memset(&model, 0, sizeof model);
    model.pid = getpid();
    model.phase = is_command ? TRANSLATED : NATIVE;
    model.holds = is_command;
}

/* The caller has the lock. */
static void set_phase(enum phase phase)
{
    STORE(model.phase, phase);
    RAW_SYSCALL(SYS_futex, &model.phase, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

void add_member(void)
{
    model_lock(&model.lock);
    model.members++;
    model_unlock(&model.lock);
}

bool remove_member(void)
{
    model_lock(&model.lock);
    bool was_last = !--model.members;
    if (was_last)
        free_cores();
    /* A thread that has just taken a hold may have yet to join. */
    if (was_last && (!model.holds || present_departure() != NO_DEPARTURE)) {
        give_back_handlers();
        set_phase(NATIVE);
    }
    model_unlock(&model.lock);
    return was_last;
}

/* Under the lock, a new hold either keeps the guest or knows that it must be summoned again. */
COLD static void wait_for_decision(struct guest *guest)
{
    struct counted_guest *own = counted(guest);
    defer_all_signals(guest);
    model_lock(&model.lock);
    STORE(own->is_waiting, true);
    for (enum phase phase; (phase = model.phase) == GATHERING || phase == DISMISSING;) {
        model_unlock(&model.lock);
        RAW_SYSCALL(SYS_futex, &model.phase, FUTEX_WAIT_PRIVATE, phase);
        model_lock(&model.lock);
    }
    STORE(own->is_leaving, model.phase == NATIVE);
    STORE(own->is_waiting, false);
    model_unlock(&model.lock);
}

bool feed_has_stopped(struct guest *guest)
{
    if (UNLIKELY(LOAD(model.phase) != TRANSLATED) && !counted(guest)->is_leaving)
        wait_for_decision(guest);
    return counted(guest)->is_leaving;
}

struct guest *join(void)
{
    enum departure obstacle = obstacle_in_thread();
    struct guest *guest = obstacle == NO_DEPARTURE ? claim_guest() : NULL;
    if (!guest) {
        depart(obstacle == NO_DEPARTURE ? DEPARTED_NO_MEMORY : obstacle);
        return NULL;
    }
    stack_t signal_stack = {0};
    RAW_SYSCALL(SYS_sigaltstack, NULL, &signal_stack);
    guest->signal_stack = (uintptr_t)signal_stack.ss_sp;
    guest->signal_stack_size = signal_stack.ss_size;
    counted(guest)->parent = NULL;
    become_guest(guest);
    return guest;
}

static bool has_joined(int tid)
{
    struct guest *guest = guest_of(tid);
    return present_departure() != NO_DEPARTURE || (guest && !LOAD(counted(guest)->is_leaving));
}

static bool is_on_way_out(struct guest *guest)
{
    return LOAD(counted(guest)->is_waiting) || LOAD(counted(guest)->is_leaving);
}

static bool is_ready_to_leave(int tid)
{
    struct guest *guest = guest_of(tid);
    return LOAD(model.phase) != DISMISSING || !guest || is_on_way_out(guest);
}

/* The next hold can start afresh only once they have gone. */
static void wait_for_others_to_leave(void)
{
    unsigned waits = 0;
    for (struct guest *guest = LOAD_ACQUIRE(guests); guest; guest = guest->next)
        while (LOAD(guest->tid) > 0 && is_on_way_out(guest) && LOAD(model.phase) == NATIVE &&
               waits++ < MAX_LEAVING_WAITS)
            sleep_briefly(LEAVING_WAIT_NANOSECONDS);
}

/* The calling thread, if it is a guest, leaves at its next block. */
static void end_unless_held(struct guest *guest)
{
    model_lock(&model.lock);
    bool ends = model.phase == TRANSLATED && !model.holds;
    if (ends)
        set_phase(DISMISSING);
    model_unlock(&model.lock);
    if (!ends)
        return;
    if (guest)
        defer_all_signals(guest);
    summon_threads(is_ready_to_leave);
    model_lock(&model.lock);
    if (model.phase == DISMISSING) {
        give_back_handlers();
        set_phase(NATIVE);
    }
    model_unlock(&model.lock);
    wait_for_others_to_leave();
}

void note_new_block(void)
{
    __atomic_fetch_add(&model.idle_work, INSTRUCTIONS_FOR_A_BLOCK, __ATOMIC_RELAXED);
}

void note_string(struct guest *guest, uint64_t bytes)
{
    if (LIKELY(LOAD(model.holds)))
        return;
    uint64_t instructions = bytes / MODEL_LINE_BYTES * INSTRUCTIONS_FOR_A_LINE;
    uint64_t work = __atomic_add_fetch(&model.idle_work, instructions, __ATOMIC_RELAXED);
    if (work >= LINGERING_INSTRUCTIONS)
        settle_tallies(guest); /* so that the next block asks */
}

bool has_lingered_enough(struct guest *guest, uint64_t instructions)
{
    if (LIKELY(LOAD(model.holds)))
        return false;
    uint64_t work = __atomic_add_fetch(&model.idle_work, instructions, __ATOMIC_RELAXED);
    if (work < LINGERING_INSTRUCTIONS)
        return false;
    end_unless_held(guest);
    return true;
}

static enum departure open_own_model(void)
{
    uint64_t address_space = allowed_address_space();
    size_t bytes = MIN(address_space / PART_OF_ADDRESS_SPACE, MAX_LEDGER_BYTES) & -MIN_PAGE_BYTES;
    mark_own_variables();
    size_guests(address_space);
    if (!open_own_ledger(bytes))
        return DEPARTED_NO_MEMORY;
    return open_code_cache(address_space) ? NO_DEPARTURE : DEPARTED_NO_EXECUTABLE_MEMORY;
}

/* No thread is translated, and nothing has a hold. */
static void start_afresh(void)
{
    static enum departure failure = NO_DEPARTURE;
    forget_departure();
    if (!ledger && failure == NO_DEPARTURE)
        failure = open_own_model();
    enum departure obstacle = failure == NO_DEPARTURE ? obstacle_in_thread() : failure;
    if (obstacle == NO_DEPARTURE)
        clear_own_ledger();
    else
        depart(obstacle);
}

/* Adds to the parts that run. Returns false if caches of another shape are in use. */
static bool adopt_settings(const struct model_settings *wanted)
{
    struct model_settings *present = &ledger->settings;
    if (!(present->parts & MODELS_L1)) {
        present->l1 = wanted->l1;
        present->l2 = wanted->l2;
    }
    bool is_same_shape = !memcmp(&present->l1, &wanted->l1, sizeof wanted->l1) &&
                         !memcmp(&present->l2, &wanted->l2, sizeof wanted->l2);
    if (wanted->parts & MODELS_L1 && !is_same_shape)
        return false;
    STORE_RELEASE(present->parts, present->parts | wanted->parts);
    return true;
}

static void gather_threads(void)
{
    summon_threads(has_joined);
    model_lock(&model.lock);
    if (model.phase == GATHERING) {
        take_over_handlers();
        set_phase(TRANSLATED);
    }
    model_unlock(&model.lock);
}

/* A hold is taken even if the process has departed, and then nothing is counted. */
static int hold(struct guest *guest, const struct model_settings *settings)
{
    model_lock(&model.lock);
    if (!model.holds && !model.members && !is_command)
        start_afresh();
    bool can_run = present_departure() == NO_DEPARTURE;
    bool is_held = !can_run || adopt_settings(settings);
    STORE(model.holds, model.holds + is_held);
    bool gathers = is_held && can_run && model.phase == NATIVE;
    if (gathers) {
        begin_epoch();
        take_over_handler(SUMMONS_SIGNAL);
        set_phase(GATHERING);
    } else if (is_held && model.phase == DISMISSING) {
        set_phase(TRANSLATED);
    }
    model_unlock(&model.lock);
    if (!is_held || !can_run)
        return is_held ? 0 : -EBUSY;

    struct guest *newcomer = guest ? NULL : join();
    if (newcomer)
        counted(newcomer)->is_paused = true;
    if (gathers)
        gather_threads();
    return newcomer ? HAS_JOINED : 0;
}

static void release(void)
{
    model_lock(&model.lock);
    if (model.holds > is_command)
        STORE(model.holds, model.holds - 1);
    STORE(model.idle_work, 0);
    model_unlock(&model.lock);
}

static int set_paused(struct guest *guest, bool is_paused)
{
    struct counted_guest *own = counted(guest);
    bool was_paused = own->is_paused;
    if (was_paused != is_paused) {
        settle_tallies(guest);
        own->is_paused = is_paused;
    }
    return was_paused;
}

static int read_own_counts(struct guest *guest, uint64_t *counts)
{
    settle_tallies(guest);
    memcpy(counts, counted(guest)->record->counts, COUNT_KINDS * sizeof *counts);
    return 0;
}

/* `guest` is NULL for a native thread, which makes none of the first three requests. */
static int carry_out(struct guest *guest, const struct model_call *call)
{
    switch (call->request) {
    case MODEL_PAUSE: return set_paused(guest, true);
    case MODEL_RESUME: return set_paused(guest, false);
    case MODEL_READ: return read_own_counts(guest, call->counts);
    case MODEL_FIND_TRANSLATOR: return channel && has_translator(channel);
    case MODEL_ATTACH: return open_channel(call->file) ? 0 : -ENOMEM;
    case MODEL_HOLD: return hold(guest, call->settings);
    case MODEL_RELEASE: release(); return 0;
    case MODEL_END_LINGERING: end_unless_held(guest); return 0;
    case MODEL_PUBLISH: publish_all_tallies(); return 0;
    }
    return -EINVAL;
}

void answer_call(struct guest *guest, struct model_call *call)
{
    call->result = carry_out(guest, call);
    bool is_short_of_memory = ledger && LOAD(ledger->memory_refused);
    call->departure = is_short_of_memory ? DEPARTED_NO_MEMORY : present_departure();
    call->ledger = ledger;
}

/* A fork that was made natively may have caught other threads on their way out. */
static void follow_native_fork(void)
{
    if (model.pid == getpid())
        return;
    code_lock = actions_lock = 0;
    forget_other_guests(NULL);
    free_cores();
    reset_holds();
}

static bool answer_native_call(void *pointer, UNUSED void *unused)
{
    struct model_call *call = pointer;
    uint64_t all = UINT64_MAX, before = 0;
    RAW_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, MASK_BYTES);
    ASK_MODEL(call); /* it may have been summoned since it asked */
    if (call->result == UNANSWERED) {
        follow_native_fork();
        answer_call(NULL, call);
        if (call->request == MODEL_HOLD && call->result == HAS_JOINED) {
            calling_guest()->deferred = ~before;
            return true;
        }
    }
    RAW_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, MASK_BYTES);
    return false;
}

/* csrc/native/model_calls.c comes here if no feed has answered. */
EXPORT void hwcount_model_call(struct model_call *call)
{
    call_and_enter(call, NULL, answer_native_call);
}
