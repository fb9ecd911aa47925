/* What the runtime does when translated code stops, and where the thread then goes on. */
#define _GNU_SOURCE
#include "feed.h"

void *with_signals(struct guest *guest, uint64_t ip, void *code)
{
    guest->ip = ip;
    if (LOAD(guest->deferred))
        guest->unblocking = __atomic_exchange_n(&guest->deferred, 0, __ATOMIC_RELAXED);
    return code;
}

static struct block *block_to_run(struct guest *guest, uint64_t ip)
{
    feed_before_block(guest);
    return must_leave(guest) ? NULL : block_at(ip, guest->variant);
}

static void *go_to(struct guest *guest, uint64_t ip, const struct block *block)
{
    if (block)
        return with_signals(guest, ip, block->code);
    if (must_leave(guest))
        return leave_at(guest, ip);
    /* There is no code there. The CPU raises the right fault, and a handler is translated. */
    return with_signals(guest, ip, (void *)ip);
}

void *continue_at(struct guest *guest, uint64_t ip)
{
    if (guest->is_in_exec)
        feed_after_failed_exec(guest);
    guest->is_in_exec = false;
    return go_to(guest, ip, block_to_run(guest, ip));
}

static void *handle_jump(struct stop *jump, struct guest *guest)
{
    struct block *block = block_to_run(guest, jump->ip);
    if (block)
        link_jump(jump, block);
    return go_to(guest, jump->ip, block);
}

static void *handle_branch_miss(struct guest *guest)
{
    uint64_t ip = guest->state.branch_target;
    struct block *block = block_to_run(guest, ip);
    if (block)
        link_indirectly(block);
    return go_to(guest, ip, block);
}

/* Every loop comes here before long, so this is where a thread notices the world outside. */
static void *handle_countdown(struct stop *stop, struct guest *guest)
{
    take_flags_from_probe(stop, guest);
    if (must_leave(guest) || is_in_dropped_code(stop) || !feed_count_block(stop, guest)) {
        int32_t *countdown = tally_of(stop, guest); /* it comes first in either kind of tally */
        STORE(*countdown, 0);
        return continue_at(guest, stop->ip);
    }
    return with_signals(guest, stop->ip, (char *)stop + stop->resume);
}

static void *handle_changed_code(struct stop *stop, struct guest *guest)
{
    take_flags_from_probe(stop, guest);
    model_lock(&code_lock);
    drop_unit(unit_at(stop));
    model_unlock(&code_lock);
    return continue_at(guest, stop->ip);
}

NOINLINE static void *handle_rare_stop(struct stop *stop, struct guest *guest)
{
    switch (stop->operand.kind) {
    case STOP_JUMP: return handle_jump(stop, guest);
    case STOP_BRANCH_MISS: return handle_branch_miss(guest);
    case STOP_COUNTDOWN: return handle_countdown(stop, guest);
    case STOP_CHANGED_CODE: return handle_changed_code(stop, guest);
    case STOP_SYSCALL:
        guest->ip = stop->ip;
        guest->next_ip = stop->ip + stop->operand.size;
        return handle_syscall(guest);
    case STOP_AFTER_SYSCALL:
        feed_after_waiting(guest);
        return finish_syscall(guest, guest->state.registers[RAX]);
    case STOP_UNTRANSLATABLE: depart(DEPARTED_INSTRUCTION); return leave_at(guest, stop->ip);
    default: return feed_resume(guest);
    }
}

void *handle_stop(struct stop *stop, struct guest *guest)
{
    if (LIKELY(stop->operand.kind >= STOP_ACCESS && stop->operand.kind <= STOP_STRING))
        return feed_access(stop, guest);
    return handle_rare_stop(stop, guest);
}
