/* Nothing in a stack is trusted. */
#include "unwinder.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "../common/compiler.h"
#include "number_table.h"
#include "stack_changes.h"

/* A frame record that leads further than this is taken for some other data. */
enum { MAX_GUESSED_FRAME_BYTES = 1 << 16 };

struct hwc_unwinder {
    struct number_table rules; /* of struct hwc_code_rule, by space and address */
    struct number_table nodes; /* of struct hwc_chain_node, by its two members */
    bool out_of_memory;
    uint64_t restored[HWC_STACK_BYTES / 8];
    struct hwc_known_stacks known;
};

struct frame {
    uint64_t pc, sp, fp, link;
};

struct stack_copy {
    const char *bytes;
    uint64_t address, size;
};

static int32_t node_of(struct hwc_unwinder *unwinder, int32_t inner, int32_t place)
{
    int32_t number = number_table_add(&unwinder->nodes, inner, place);
    if (number < 0) {
        unwinder->out_of_memory = true;
        return 0;
    }
    struct hwc_chain_node *nodes = unwinder->nodes.items;
    nodes[number] = (struct hwc_chain_node){inner, place};
    return number;
}

struct hwc_unwinder *hwc_unwinder_create(void)
{
    struct hwc_unwinder *unwinder = calloc(1, sizeof *unwinder);
    if (!unwinder)
        return NULL;
    unwinder->rules.item_bytes = sizeof(struct hwc_code_rule);
    unwinder->nodes.item_bytes = sizeof(struct hwc_chain_node);
    node_of(unwinder, -1, -1);
    return unwinder;
}

void hwc_unwinder_destroy(struct hwc_unwinder *unwinder)
{
    number_table_free(&unwinder->rules);
    number_table_free(&unwinder->nodes);
    free(unwinder);
}

int hwc_unwinder_add_rule(struct hwc_unwinder *unwinder, const struct hwc_code_rule *rule)
{
    int32_t number = number_table_add(&unwinder->rules, rule->space, rule->ip);
    if (number < 0)
        return -ENOMEM;
    struct hwc_code_rule *rules = unwinder->rules.items;
    rules[number] = *rule;
    return 0;
}

const struct hwc_chain_node *hwc_unwinder_nodes(const struct hwc_unwinder *unwinder, size_t *count)
{
    *count = unwinder->nodes.count;
    return unwinder->nodes.items;
}

/* Returns the rule at an address of the current sample's process. Returns NULL if it is wanted. */
static const struct hwc_code_rule *rule_at(const struct hwc_unwinder *unwinder,
                                           struct hwc_unwinding *work, uint64_t ip)
{
    int32_t space = work->frames[work->done].space;
    int64_t time = work->samples[work->done].time & INT64_MAX;
    int32_t number = number_table_find(&unwinder->rules, space, ip);
    const struct hwc_code_rule *rules = unwinder->rules.items;
    if (number >= 0 && rules[number].since <= time && time <= rules[number].until)
        return &rules[number];
    work->wanted = (struct hwc_code_rule){.ip = ip, .since = time, .space = space};
    return NULL;
}

static bool read_word(const struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    uint64_t depth = address - stack->address;
    if (stack->size < 8 || depth > stack->size - 8)
        return false;
    memcpy(value, stack->bytes + depth, 8);
    return true;
}

/* Code that keeps no frame pointer may have anything in that register. */
static bool is_frame_record(const struct stack_copy *stack, const struct frame *frame)
{
    uint64_t outer;
    return frame->fp >= frame->sp && frame->fp % 8 == 0 && read_word(stack, frame->fp, &outer) &&
           outer > frame->fp && outer - frame->fp < MAX_GUESSED_FRAME_BYTES;
}

/* Turns the frame into its caller's. Returns false if that cannot be found. */
static bool step_out(const struct stack_copy *stack, const struct hwc_code_rule *rule,
                     struct frame *frame)
{
    if (!frame->fp && rule->fp_above_sp >= 0)
        frame->fp = frame->sp + rule->fp_above_sp;
    uint64_t cfa = (rule->kind == HWC_FROM_SP ? frame->sp : frame->fp) + rule->cfa_offset;
    uint64_t fp_address = cfa + rule->fp_offset, pc = frame->link;
    if (rule->kind == HWC_NO_CALLER)
        return false;
    if (rule->kind == HWC_FRAME_RECORD && !is_frame_record(stack, frame))
        return false;
    if (rule->kind == HWC_SAVED_BY_FP) {
        fp_address = frame->fp;
        if (!read_word(stack, cfa, &cfa))
            return false;
    }
    if (rule->return_offset &&
        (cfa <= frame->sp || !read_word(stack, cfa + rule->return_offset, &pc)))
        return false;
    /* In an epilogue the saved frame pointer lies below the stack pointer, already restored. */
    if (rule->fp_offset || rule->kind == HWC_SAVED_BY_FP)
        read_word(stack, fp_address, &frame->fp);
    /* One back from a return address is within the call, which is the line to name. */
    *frame = (struct frame){without_tag(pc) - 1, cfa, frame->fp, 0};
    return pc;
}

static struct stack_copy stack_of(struct hwc_unwinder *unwinder, struct hwc_unwinding *work)
{
    const struct hwc_sample *sample = &work->samples[work->done];
    uint64_t address = work->frames[work->done].sp;
    if (!(sample->misc & HWC_MISC_STACK_CHANGES))
        return (struct stack_copy){work->buffer + sample->stack, address, sample->stack_size};
    if (!work->restored_bytes)
        work->restored_bytes = hwc_restore_stack(&unwinder->known, work->buffer, work->size, sample,
                                                 unwinder->restored);
    return (struct stack_copy){(const char *)unwinder->restored, address, work->restored_bytes};
}

/* This and the next return the current sample's node, or -1 if a rule is wanted. */
static int32_t unwind_stack(struct hwc_unwinder *unwinder, struct hwc_unwinding *work)
{
    const struct hwc_first_frame *first = &work->frames[work->done];
    struct stack_copy stack = stack_of(unwinder, work);
    if (!first->sp)
        return 0;
    struct frame frame = {work->samples[work->done].ip, first->sp, first->fp, first->link};
    int32_t node = 0;
    for (int callers = 0;; callers++) {
        const struct hwc_code_rule *rule = rule_at(unwinder, work, frame.pc);
        if (!rule)
            return -1;
        if (rule->place < 0)
            return node;
        if (callers)
            node = node_of(unwinder, node, rule->place);
        if (callers == HWC_MAX_CALLERS || !step_out(&stack, rule, &frame))
            return node;
    }
}

/* The kernel's chain has a mark before its part in user mode, which starts with the code itself. */
static int32_t follow_call_chain(struct hwc_unwinder *unwinder, struct hwc_unwinding *work)
{
    const char *chain = work->buffer + work->samples[work->done].call_chain;
    uint64_t length, entry = 0, index = 1;
    memcpy(&length, chain, 8);
    while (index <= length && entry != (uint64_t)PERF_CONTEXT_USER)
        memcpy(&entry, chain + 8 * index++, 8);
    int32_t node = 0;
    for (int callers = 0; ++index <= length && callers < HWC_MAX_CALLERS; callers++) {
        memcpy(&entry, chain + 8 * index, 8);
        const struct hwc_code_rule *rule = rule_at(unwinder, work, entry - 1);
        if (!rule)
            return -1;
        if (rule->place < 0)
            break;
        node = node_of(unwinder, node, rule->place);
    }
    return node;
}

int hwc_unwind(struct hwc_unwinder *unwinder, struct hwc_unwinding *work)
{
    for (; work->done < work->count; work->done++, work->restored_bytes = 0) {
        const struct hwc_sample *sample = &work->samples[work->done];
        bool has_only_chain = sample->call_chain && !sample->stack;
        int32_t node = (has_only_chain ? follow_call_chain : unwind_stack)(unwinder, work);
        if (node < 0)
            break;
        work->nodes[work->done] = node;
    }
    return unwinder->out_of_memory ? -ENOMEM : 0;
}
