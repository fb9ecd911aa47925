/* The lives of counted threads and processes. */
#define _GNU_SOURCE
#include <string.h>

#include "../common/program.h"
#include "counts_feed.h"

const char feed_variable[] = COUNTING_VARIABLE "=";
bool is_command;
static bool is_finished; /* the ledger has been told that it has all of this process's counts */

bool feed_open(int file)
{
    is_command = open_ledger(file);
    return is_command;
}

static void set_finished(bool value)
{
    if (__atomic_exchange_n(&is_finished, value, __ATOMIC_RELAXED) != value)
        __atomic_fetch_add(&ledger->unfinished, value ? -1 : 1, __ATOMIC_RELAXED);
}

bool feed_begin_process(void)
{
    free_cores();
    reset_holds();
    is_finished = true;
    set_finished(false);
    return true;
}

/* That is about the size of the code cache, with its tables. */
uint64_t feed_reserved_bytes(void) { return UINT64_C(2) << 30; }

void feed_give_up_memory(void) {}

void feed_before_clone(struct guest *parent, struct guest *child)
{
    counted(child)->parent = counted(parent)->record;
}

bool feed_begin_thread(struct guest *guest)
{
    static struct counted_thread discarded;
    struct counted_guest *own = counted(guest);
    if (guest->birth == BORN_BY_FORK) /* another thread may have been publishing */
        *own = (struct counted_guest){.parent = own->parent};
    own->stamp = 0;
    own->is_paused = own->is_leaving = own->is_restarting = false;
    add_member();
    own->record = count_new_thread(own->parent);
    if (!own->record) {
        own->record = &discarded;
        depart(DEPARTED_NO_MEMORY);
    }
    return true;
}

void feed_end_thread(struct guest *guest, UNUSED bool exits)
{
    struct counted_guest *own = counted(guest);
    settle_tallies(guest);
    STORE(own->record->has_ended, true);
    if (own->core)
        end_core(own->core);
    own->core = NULL;
    if (remove_member())
        set_finished(true);
}

/* A process that models itself may want the thread back, and needs %gs to be free for that. */
void *feed_leave(struct guest *guest, uint64_t ip)
{
    if (is_command)
        return leave_for_good(guest, ip);
    ip = settle_restart(guest, ip);
    const uint64_t *registers = guest->state.registers;
    struct native_frame *frame = (struct native_frame *)registers[RSP] - 1;
    static const uint8_t in_frame[] = {RAX, RCX, RDX, RSI, RDI, R10, R11};
    for (size_t index = 0; index < ARRAY_LENGTH(in_frame); index++)
        frame->registers[index] = registers[in_frame[index]];
    frame->unblocking = guest->deferred;
    frame->flags = flags_of(guest);
    frame->ip = ip;
    RAW_SYSCALL(SYS_arch_prctl, ARCH_SET_GS, 0);
    return_to_native(frame, guest, &guest->tid);
}

bool feed_before_syscall(struct guest *guest, long number, const uint64_t *arguments)
{
    counted(guest)->just_begun = NULL;
    bool is_call = number == SYS_rt_sigprocmask && arguments[0] == MODEL_MAGIC;
    if (is_call)
        answer_call(guest, (struct model_call *)arguments[4]);
    return is_call;
}

void feed_after_syscall(UNUSED struct guest *guest, UNUSED long number,
                        UNUSED const uint64_t *arguments, UNUSED long result)
{
}

void feed_after_waiting(UNUSED struct guest *guest) {}

void feed_finish_process(struct guest *guest, bool escapes)
{
    publish_all_tallies();
    set_finished(true);
    counted(guest)->is_escaping = escapes;
    if (escapes)
        FETCH_INCREMENT(ledger->escapes);
}

void feed_after_failed_exec(struct guest *guest)
{
    set_finished(false);
    if (counted(guest)->is_escaping)
        __atomic_fetch_sub(&ledger->escapes, 1, __ATOMIC_RELAXED);
}

int32_t feed_note_mapping(const struct mapping *mapping)
{
    return note_code_mapping(mapping->text);
}
