/* Who called the instruction that missed.
 *
 * Copying the stack at every miss would cost too much. So misses are grouped into contexts, by what
 * is cheap to know: the instruction, the stack pointer and the nearest callers. Each context copies
 * the stack now and then, and its next misses are charged to that copy. Paths that a context cannot
 * tell apart still get their parts, as samples do. */
#define _GNU_SOURCE
#include <sys/param.h>
#include <unistd.h>

#include "model.h"

enum {
    MAX_WALKED_FRAMES = 16,
    /* With each so many copies, a context needs twice the misses for its next. That bounds their
     * number, and leaves some for a late phase of the run. */
    STACKS_PER_DOUBLING = 256,
    MAX_DOUBLINGS = 28,
    /* A copy stands for about this part of its context's misses so far. */
    COPY_PART = 64,
};

/* What a frame pointer points to. */
struct frame_record {
    uintptr_t outer_frame, return_address;
};

static const struct frame_record *outer_record(const struct thread *thread,
                                               const struct frame_record *record)
{
    uintptr_t outer = record->outer_frame;
    bool is_plausible = outer > (uintptr_t)record && outer < thread->stack_top && outer % 8 == 0;
    return is_plausible ? (const struct frame_record *)outer : NULL;
}

/* Follows frame pointers out of the model to the program's frame, and on to its nearest callers. */
static struct call_frame walk_frames(struct thread *thread, uint64_t ip, struct callers *callers)
{
    struct call_frame frame = {0};
    const struct frame_record *record = __builtin_frame_address(0);
    /* From a coroutine's stack, a bad frame pointer could lead into a hole. */
    if (!on_own_stack(thread, (uintptr_t)record))
        return frame;
    for (int step = 0, found = 0; record && step < MAX_WALKED_FRAMES && found < MAX_CALLERS;
         step++, record = outer_record(thread, record)) {
        uint64_t return_address = without_tag(record->return_address);
        if (frame.pc)
            callers->nearest[found++] = return_address - 1;
        else if (return_address == ip)
            frame = (struct call_frame){ip - 1, (uintptr_t)(record + 1), record->outer_frame};
    }
    return frame;
}

/* Libraries without hooks have no sites, so nothing else would record where their code lies. */
static void note_callers_mappings(struct thread *thread, const struct call_frame *frame)
{
    note_mapping(thread, (uintptr_t)syscall); /* every stack ends in the C library */
    const struct frame_record *record = (const struct frame_record *)frame->sp - 1;
    for (int step = 0; step < MAX_WALKED_FRAMES && (record = outer_record(thread, record)); step++)
        note_mapping(thread, without_tag(record->return_address));
}

/* Returns the copy's number, or 0. */
static uint32_t copy_stack(struct thread *thread, const struct call_frame *frame)
{
    if (frame->sp % 8 || !on_own_stack(thread, frame->sp))
        return 0;
    struct sampled_stack *copy = new_record(thread, KIND_SAMPLED_STACK, sizeof *copy);
    if (!copy)
        return 0;
    copy->process = process_number;
    copy->pc = frame->pc;
    copy->sp = frame->sp;
    copy->fp = frame->fp;
    copy->size = MIN(thread->stack_top - frame->sp, SAMPLED_STACK_BYTES) / 8 * 8;
    /* A call to memcpy would be counted as the program's own work. */
    for (size_t at = 0; at < copy->size; at += sizeof(uint64_t))
        *(uint64_t *)(copy->stack + at) = *(volatile uint64_t *)(frame->sp + at);
    if (!thread->frame.pc)
        note_callers_mappings(thread, frame);
    copy->number = 1 + FETCH_INCREMENT(arena->sampled_stacks);
    return copy->number;
}

/* Returns how many misses a context must have for a copy to be worth its room. */
static uint32_t least_misses(void)
{
    return UINT32_C(1) << MIN(LOAD(arena->sampled_stacks) / STACKS_PER_DOUBLING, MAX_DOUBLINGS);
}

static uint32_t stack_of_context(struct thread *thread, const struct call_frame *frame,
                                 const struct callers *callers)
{
    uint64_t hash = (frame->pc * HASH_MULTIPLIER + frame->sp) * HASH_MULTIPLIER;
    for (int index = 0; index < MAX_CALLERS; index++)
        hash = (hash + callers->nearest[index]) * HASH_MULTIPLIER;
    struct call_context *context = &thread->contexts[(hash >> 48) % CALL_CONTEXTS];
    uint32_t key = hash >> 16;
    if (context->key != key)
        *context = (struct call_context){.key = key, .countdown = least_misses()};
    context->misses++;
    if (!--context->countdown) {
        context->stack = copy_stack(thread, frame);
        /* The period is irregular, so that it does not keep step with a loop. */
        uint32_t period = least_misses() + context->misses / COPY_PART;
        context->countdown = period + (context->misses * HASH_MULTIPLIER >> 32) % (period + 8);
    }
    return context->stack;
}

struct callers find_callers(struct thread *thread, uint64_t ip)
{
    struct callers callers = {.nearest = {thread->caller ? thread->caller - 1 : 0}};
    struct call_frame frame = thread->frame.pc ? thread->frame : walk_frames(thread, ip, &callers);
    if (frame.pc)
        callers.stack = stack_of_context(thread, &frame, &callers);
    return callers;
}
