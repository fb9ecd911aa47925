/* Which permits are looked at for an access, or for several at once. See csrc/exact/permits.h. */
#include <sys/param.h>

#include "../exact/permits.h"
#include "generator.h"

/* An access of this size often runs into a second line, so each of its ends gets a check. */
enum { WIDE_BYTES = 16 };
/* Neighbouring accesses share a check up to this span. Half of such spans lie in one line. */
enum { MAX_JOINT_BYTES = 32 };

/* Neighbouring bytes that are all read, or all written. */
struct span {
    struct address start;
    int64_t end;
    unsigned op;
};

static struct address address_of(const struct check *check)
{
    const struct operand *operand = &check->access->operand;
    return (struct address){operand->base, operand->index, operand->scale, operand->addressing,
                            check->displacement};
}

static bool can_be_checked(const struct check *check)
{
    const struct operand *operand = &check->access->operand;
    bool is_constant = operand->base == NO_REGISTER && operand->index == NO_REGISTER;
    bool is_near =
        check->displacement >= INT32_MIN && check->displacement < INT32_MAX - PERMIT_BYTES;
    return !is_scattered(operand) && operand->size <= PERMIT_BYTES &&
           operand->index != AL_AS_INDEX && !(operand->addressing & WITH_BIT_OFFSET) &&
           (is_constant || is_near);
}

static bool needs_two_checks(const struct access_form *access)
{
    return access->operand.size >= WIDE_BYTES && !access->is_aligned;
}

void put_check(struct reply *out, const struct check *check, int32_t cell)
{
    const struct access_form *access = check->access;
    struct address address = address_of(check);
    unsigned size = access->operand.size, op = access->operand.op;
    if (!can_be_checked(check))
        return put_jump(out, ALWAYS, cell + CELL_ENTRY);
    bool is_in_one_line = (uint64_t)address.displacement % PERMIT_BYTES + size <= PERMIT_BYTES;
    if (access->is_relative && !address.addressing && is_in_one_line) {
        int32_t copy = cell + CELL_STOP + offsetof(struct stop, displacement);
        put_fixed_permit_check(out, address.displacement, copy, size, op);
    } else if (needs_two_checks(access)) {
        put_permit_check(out, address, 1, op);
        put_jump(out, IF_ABOVE, cell + CELL_ENTRY);
        address.displacement += (uint64_t)size - 1;
        put_permit_check(out, address, 1, op);
    } else {
        put_permit_check(out, address, size, op);
    }
    put_jump(out, IF_ABOVE, cell + CELL_ENTRY);
}

/* Returns whether `span` could take the other in. */
static bool widen(struct span *span, const struct span *other)
{
    const struct address *one = &span->start, *two = &other->start;
    if (one->base != two->base || one->index != two->index || one->scale != two->scale ||
        one->addressing != two->addressing || span->op != other->op)
        return false;
    int64_t start = MIN(one->displacement, two->displacement), end = MAX(span->end, other->end);
    if (end - start > MAX_JOINT_BYTES)
        return false;
    span->start.displacement = start;
    span->end = end;
    return true;
}

static bool can_be_joined(const struct check *check)
{
    const struct access_form *access = check->access;
    return access->operand.kind == STOP_ACCESS && !access->is_relative && can_be_checked(check) &&
           check->displacement == (int32_t)check->displacement;
}

size_t put_joint_checks(struct reply *out, const struct probe *probe, int32_t *jump_ends)
{
    struct span spans[MAX_UNIT_ACCESSES];
    size_t span_count = 0, separate_count = 0;
    for (const struct check *each = probe->checks; each < probe->checks + probe->check_count;
         each++) {
        if (!can_be_joined(each))
            return 0;
        const struct operand *operand = &each->access->operand;
        struct span own = {address_of(each), each->displacement + operand->size,
                           operand->op & WRITES};
        size_t index = 0;
        while (index < span_count && !widen(&spans[index], &own))
            index++;
        if (index == span_count)
            spans[span_count++] = own;
        separate_count += needs_two_checks(each->access) ? 2 : 1;
    }
    if (span_count == separate_count)
        return 0;
    for (size_t index = 0; index < span_count; index++) {
        const struct span *span = &spans[index];
        put_permit_check(out, span->start, span->end - span->start.displacement, span->op);
        put_jump(out, IF_ABOVE, 0);
        jump_ends[index] = out->code_size;
    }
    return span_count;
}
