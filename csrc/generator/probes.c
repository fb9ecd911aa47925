/* Where in a block the checks go.
 *
 * A check changes the flags, and keeping them costs as much as the check. So checks are gathered
 * into probes, which stand where the flags are dead if they can. An access may be checked early, as
 * long as the registers of its address do not change on the way. Accesses keep their order. */
#include "generator.h"

/* What the instructions since a probe have done to the registers. */
struct changes {
    uint32_t written;
    int64_t stack;
};

static void add_changes(struct changes *changes, const struct instruction *instruction)
{
    changes->written |= instruction->form->writes;
    changes->stack += instruction->form->stack_change;
}

/* Returns the latest instruction past `after` before which this one's access could be checked with
 * the flags dead, or else this one. */
static const struct instruction *place_without_flags(const struct instruction *after,
                                                     const struct instruction *instruction,
                                                     const struct access_form *access)
{
    const struct instruction *place = instruction;
    while (place->live_flags) {
        place--;
        if (place <= after || place->form->writes & access->needs)
            return instruction;
    }
    return place;
}

static int64_t displacement_of(const struct request *request, const struct instruction *instruction,
                               const struct access_form *access, const struct changes *changes)
{
    if (access->is_relative)
        return request->address + instruction->target;
    return access->displacement + (access->operand.base == RSP ? changes->stack : 0);
}

size_t place_probes(const struct request *request, const struct block *block, struct probe *probes,
                    struct check *checks)
{
    struct probe *probe = probes;
    *probe = (struct probe){block->first, checks, 0};
    if (!checks_accesses(request))
        return 1;
    struct changes changes = {0};
    for (const struct instruction *each = block->first; each <= block->last; each++) {
        for (size_t index = 0; index < each->form->access_count; index++) {
            const struct access_form *access = &each->form->accesses[index];
            if (access->operand.kind == STOP_STRING) /* it is reported afterwards */
                continue;
            if (changes.written & access->needs) {
                const struct instruction *place = place_without_flags(probe->before, each, access);
                *++probe = (struct probe){place, checks, 0};
                for (changes = (struct changes){0}; place < each; place++)
                    add_changes(&changes, place);
            }
            *checks++ =
                (struct check){access, each->at, displacement_of(request, each, access, &changes)};
            probe->check_count++;
        }
        add_changes(&changes, each);
    }
    return probe - probes + 1;
}
