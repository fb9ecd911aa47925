/* Writing the translation of a request. */
#include <string.h>
#include <sys/param.h>

#include "generator.h"

/* A block's sites, for its accesses that happen once in each run. These are offsets from %gs. */
struct sites {
    uint32_t next, end;
};

/* The separate checks of a probe, for when a joint one fails. They go at the unit's end. */
struct detour {
    const struct probe *probe;
    struct sites sites;
    const int32_t *jump_ends; /* of the joint checks. The code goes on from the last. */
    size_t jump_count;
};

struct inner_jump {
    int32_t end;
    const struct block *target;
};

static struct {
    const struct request *request;
    struct reply *out;
    struct graph graph;
    struct sites sites;
    size_t countdowns[MAX_UNIT_INSTRUCTIONS]; /* the number of each block's stop */
    size_t probe_count, check_count, detour_count, jump_end_count, inner_jump_count;
    struct probe probes[MAX_UNIT_INSTRUCTIONS + MAX_UNIT_ACCESSES];
    struct check checks[MAX_UNIT_ACCESSES];
    struct detour detours[MAX_UNIT_ACCESSES];
    int32_t jump_ends[MAX_UNIT_ACCESSES];
    struct inner_jump inner_jumps[2 * MAX_UNIT_INSTRUCTIONS];
} unit;

static int32_t cell_of(size_t stop_number) { return -CELL_BYTES * (int32_t)(stop_number + 1); }

static int32_t next_cell(void) { return cell_of(unit.out->stop_count); }

/* Adds a stop for that place in the program. The code goes on from its present end. */
static struct stop *add_stop(int64_t at, struct operand operand)
{
    int32_t resume = unit.out->code_size - next_cell() - CELL_STOP;
    struct stop *stop = &unit.out->stops[unit.out->stop_count++];
    *stop = (struct stop){.ip = unit.request->address + at, .resume = resume, .operand = operand};
    return stop;
}

static struct stop *put_stop(int64_t at, struct operand operand)
{
    put_jump(unit.out, ALWAYS, next_cell() + CELL_ENTRY);
    return add_stop(at, operand);
}

static void add_position(int64_t at, unsigned borrowed)
{
    struct reply *out = unit.out;
    out->positions[out->position_count++] = (struct position){out->code_size, at, borrowed};
}

static uint32_t take_tally_bytes(size_t bytes)
{
    unit.out->tally_end += bytes;
    return unit.out->tally_end - bytes;
}

/* Returns the cell through which the unit leaves for this target. */
static int32_t exit_to(int64_t target)
{
    for (size_t number = 0; number < unit.out->stop_count; number++) {
        const struct stop *stop = &unit.out->stops[number];
        if (stop->operand.kind == STOP_JUMP && stop->ip == unit.request->address + target)
            return cell_of(number);
    }
    add_stop(target, (struct operand){.kind = STOP_JUMP});
    return cell_of(unit.out->stop_count - 1);
}

/* Completes a jump whose opcode has been written. */
static void put_distance_to(int64_t target)
{
    const struct block *block = block_starting_at(&unit.graph, target);
    put_distance(unit.out, block ? 0 : exit_to(target));
    if (block)
        unit.inner_jumps[unit.inner_jump_count++] = (struct inner_jump){unit.out->code_size, block};
}

static void put_jump_to(int64_t target)
{
    const struct block *block = block_starting_at(&unit.graph, target);
    if (!block)
        return put_jump_through(unit.out,
                                exit_to(target) + CELL_STOP + offsetof(struct stop, displacement));
    put_jump(unit.out, ALWAYS, 0);
    unit.inner_jumps[unit.inner_jump_count++] = (struct inner_jump){unit.out->code_size, block};
}

/* Writes what stops the block if the program has changed its code. */
static void put_guard(const struct block *block)
{
    const struct request *request = unit.request;
    add_position(block->start, NO_REGISTER);
    put_save_flags(unit.out);
    put_code_comparison(unit.out, request->address + block->start, request->code + block->start,
                        block->end - block->start, next_cell() + CELL_ENTRY);
    add_stop(block->start, (struct operand){.kind = STOP_CHANGED_CODE})->traits = FLAGS_IN_PROBE;
    put_restore_flags(unit.out);
}

static unsigned traits_of(const struct probe *probe)
{
    return probe->before->live_flags ? FLAGS_IN_PROBE : 0;
}

static bool counts_mix(void)
{
    return unit.request->variant & COUNTS_MIX && !(unit.request->traits & CODE_IS_UNWATCHED);
}

static struct stop *add_countdown_stop(int64_t at, uint32_t tally)
{
    unit.countdowns[unit.out->block_count - 1] = unit.out->stop_count;
    struct stop *stop = add_stop(at, (struct operand){.kind = STOP_COUNTDOWN});
    stop->tally = tally;
    return stop;
}

static void put_counting(const struct probe *probe, size_t site_count)
{
    bool is_for_mix = unit.request->variant & COUNTS_MIX;
    uint32_t tally = take_tally_bytes(is_for_mix ? sizeof(struct mix_tally) : sizeof(struct tally));
    unit.sites.next = take_tally_bytes(site_count * sizeof(void *));
    unit.sites.end = unit.out->tally_end;
    put_countdown(unit.out, tally);
    put_jump(unit.out, IF_SIGN, next_cell() + CELL_ENTRY);
    struct stop *stop = add_countdown_stop(probe->before->at, tally);
    stop->displacement = site_count;
    stop->traits = traits_of(probe);
}

static void put_separate_checks(const struct probe *probe, struct sites *sites)
{
    for (const struct check *each = probe->checks; each < probe->checks + probe->check_count;
         each++) {
        put_check(unit.out, each, next_cell());
        struct stop *stop = add_stop(each->at, each->access->operand);
        stop->displacement = each->displacement;
        stop->hoisted = each->at - probe->before->at;
        stop->traits = traits_of(probe);
        if (is_scattered(&stop->operand)) {
            stop->tally = take_tally_bytes(sizeof(void *));
            continue;
        }
        stop->tally = sites->next;
        sites->next += sizeof(void *);
        if (sites->next == sites->end)
            stop->traits |= LAST_OF_BLOCK;
    }
}

static void put_checks(const struct probe *probe)
{
    int32_t *jump_ends = unit.jump_ends + unit.jump_end_count;
    size_t count = put_joint_checks(unit.out, probe, jump_ends);
    if (!count)
        return put_separate_checks(probe, &unit.sites);
    unit.detours[unit.detour_count++] = (struct detour){probe, unit.sites, jump_ends, count};
    unit.jump_end_count += count;
    unit.sites.next += probe->check_count * sizeof(void *);
}

static void put_detour(struct detour *detour)
{
    for (size_t index = 0; index < detour->jump_count; index++)
        aim_jump(unit.out, detour->jump_ends[index], unit.out->code_size);
    put_separate_checks(detour->probe, &detour->sites);
    put_jump(unit.out, ALWAYS, detour->jump_ends[detour->jump_count - 1]);
}

/* Only the instruction that the probe stands before can have a setup. That faults on a CPU which
 * lacks the instruction, so it comes while the program's state is whole. */
static void put_setup(const struct probe *probe)
{
    for (size_t index = 0; index < probe->check_count; index++) {
        const struct piece *setup = &probe->checks[index].access->setup;
        if (setup->size) {
            add_position(probe->before->at, NO_REGISTER);
            put_piece(unit.out, setup);
        }
    }
}

/* `site_count` is -1 unless the probe is to count the block's runs. */
static void put_probe(const struct probe *probe, ptrdiff_t site_count)
{
    put_setup(probe);
    if (probe->before->live_flags)
        put_save_flags(unit.out);
    if (site_count >= 0)
        put_counting(probe, site_count);
    put_checks(probe);
    if (probe->before->live_flags)
        put_restore_flags(unit.out);
}

static void put_instruction(const struct instruction *instruction)
{
    const struct form *form = instruction->form;
    add_position(instruction->at, form->borrowed);
    if (form->pops_flags) { /* the translation's own code would trap too */
        put_trap_test(unit.out);
        put_jump(unit.out, IF_NOT_EQUAL, next_cell() + CELL_ENTRY);
        add_stop(instruction->at, (struct operand){.kind = STOP_UNTRANSLATABLE});
    }
    if (form->load_address.size) {
        put_piece(unit.out, &form->load_address);
        put_address(unit.out, unit.request->address + instruction->target);
    }
    put_piece(unit.out, &form->code);
    if (!checks_accesses(unit.request))
        return;
    for (size_t index = 0; index < form->access_count; index++)
        if (form->accesses[index].operand.kind == STOP_STRING)
            put_stop(instruction->at, form->accesses[index].operand)->tally =
                take_tally_bytes(sizeof(void *));
}

static void go_on_to(int64_t target, const struct block *next)
{
    if (!next || next->start != target)
        put_jump_to(target);
}

static void put_not_taken(void)
{
    if (!counts_mix() || !(unit.request->variant & COUNTS_NOT_TAKEN))
        return;
    const struct stop *countdown = &unit.out->stops[unit.countdowns[unit.out->block_count - 1]];
    put_increment(unit.out, countdown->tally + offsetof(struct mix_tally, not_taken));
}

/* Writes the way out of a block. `next` is the one whose code follows, if there is one. */
static void put_ending(const struct block *block, const struct block *next)
{
    const struct instruction *last = block->last;
    uint64_t return_address = unit.request->address + block->end;
    bool notes_caller = unit.request->traits & CODE_IS_PROGRAM && !counts_mix();
    switch (last->form->flow) {
    case FLOW_NEXT: return go_on_to(block->end, next);
    case FLOW_BRANCH:
        put_distance_to(last->target);
        put_not_taken();
        return go_on_to(block->end, next);
    case FLOW_CALL:
        put_push(unit.out, return_address, notes_caller);
        return go_on_to(last->target, next);
    case FLOW_JUMP: return go_on_to(last->target, next);
    case FLOW_INDIRECT_CALL:
        put_keep_target(unit.out);
        put_push(unit.out, return_address, notes_caller);
        return put_go_to_target(unit.out);
    case FLOW_INDIRECT_JUMP: put_keep_target(unit.out); return put_go_to_target(unit.out);
    case FLOW_SYSCALL:
        put_stop(last->at, (struct operand){.kind = STOP_SYSCALL, .size = last->form->size});
        return;
    case FLOW_FAULT:
        /* A breakpoint shows the address after it, which must not be taken for another block's. */
        add_position(block->end, NO_REGISTER);
        return put_jump_to(block->end);
    default: put_stop(last->at, (struct operand){.kind = STOP_UNTRANSLATABLE});
    }
}

/* Such a block needs a countdown even if it has no access to count. */
static bool may_close_a_loop(const struct block *block)
{
    const struct form *form = block->last->form;
    if (has_direct_target(form))
        return block->last->target < block->end;
    return form->flow == FLOW_INDIRECT_JUMP || form->flow == FLOW_INDIRECT_CALL;
}

/* A countdown in memory takes longer than a whole turn of a small loop. So a block that branches to
 * its own start keeps it in %r11, if nothing else needs that. */
static bool is_simple_loop(const struct block *block)
{
    if (!counts_mix() || checks_accesses(unit.request) || unit.request->traits & CODE_MAY_CHANGE ||
        block->live_flags || block->last->form->flow != FLOW_BRANCH ||
        block->last->target != block->start)
        return false;
    for (const struct instruction *each = block->first; each <= block->last; each++)
        if (!each->form->keeps_r11)
            return false;
    return true;
}

static void put_simple_loop(const struct block *block)
{
    struct reply *out = unit.out;
    uint32_t tally = take_tally_bytes(sizeof(struct mix_tally));
    put_load_countdown(out, tally);
    int32_t again = out->code_size;
    put_countdown_in_r11(out, tally);
    int32_t cell = next_cell();
    put_jump(out, IF_SIGN, cell + CELL_ENTRY);
    struct stop *stop = add_countdown_stop(block->start, tally);
    int32_t body = out->code_size;
    for (const struct instruction *each = block->first; each <= block->last; each++)
        put_instruction(each);
    put_distance(out, again);
    put_not_taken();
    put_jump_to(block->end);

    /* The runtime comes back here, with a new countdown. */
    stop->resume = out->code_size - cell - CELL_STOP;
    put_load_countdown(out, tally);
    put_jump(out, ALWAYS, body);
}

static void put_block(const struct block *block, const struct block *next)
{
    struct reply *out = unit.out;
    out->blocks[out->block_count++] = (struct position){out->code_size, block->start, NO_REGISTER};
    out->end = MAX(out->end, MAX(block->end, block->start + 1));
    if (is_simple_loop(block))
        return put_simple_loop(block);
    if (unit.request->traits & CODE_MAY_CHANGE)
        put_guard(block);

    struct probe *probe = unit.probes + unit.probe_count;
    struct check *checks = unit.checks + unit.check_count;
    unit.probe_count += place_probes(unit.request, block, probe, checks);
    const struct probe *probes_end = unit.probes + unit.probe_count;
    size_t check_count = probes_end[-1].checks + probes_end[-1].check_count - checks,
           site_count = 0;
    for (size_t index = 0; index < check_count; index++)
        site_count += !is_scattered(&checks[index].access->operand);
    unit.check_count += check_count;

    if (check_count || counts_mix() || may_close_a_loop(block))
        put_probe(probe, site_count);
    probe++;
    for (const struct instruction *each = block->first; each <= block->last; each++) {
        while (probe < probes_end && probe->before == each)
            put_probe(probe++, -1);
        put_instruction(each);
    }
    put_ending(block, next);
}

static void put_block_mix(const struct block *block, size_t stop_number)
{
    struct reply *out = unit.out;
    out->code_size = roundup(out->code_size, _Alignof(struct block_mix));
    out->stops[stop_number].displacement = out->code_size - cell_of(stop_number) - CELL_STOP;
    struct block_mix mix = {.instruction_count = block->last - block->first + 1};
    for (const struct instruction *each = block->first; each <= block->last; each++)
        for (size_t kind = 0; kind < MIX_KINDS; kind++)
            mix.totals[kind] += each->form->mix.counts[kind];
    put_data(out, &mix, sizeof mix);
    for (const struct instruction *each = block->first; each <= block->last; each++) {
        struct instruction_mix own = {each->at - block->start, each->form->mix};
        put_data(out, &own, sizeof own);
    }
}

int hwc_generate(const struct request *request, struct reply *reply)
{
    int unknown = find_blocks(request, &unit.graph);
    if (unknown >= 0)
        return unknown;
    unit.request = request;
    unit.out = reply;
    variant = request->variant;
    unit.probe_count = unit.check_count = unit.detour_count = 0;
    unit.jump_end_count = unit.inner_jump_count = 0;
    const struct block *blocks = unit.graph.blocks;
    memset(reply, 0, offsetof(struct reply, stops));
    reply->start = blocks->start;
    reply->tally_end = request->first_tally;

    for (size_t index = 0; index < unit.graph.block_count; index++)
        put_block(&blocks[index], index + 1 < unit.graph.block_count ? &blocks[index + 1] : NULL);
    for (size_t index = 0; index < unit.inner_jump_count; index++) {
        const struct inner_jump *jump = &unit.inner_jumps[index];
        aim_jump(reply, jump->end, reply->blocks[jump->target - blocks].offset);
    }
    for (size_t index = 0; index < unit.detour_count; index++)
        put_detour(&unit.detours[index]);
    for (size_t index = 0; counts_mix() && index < unit.graph.block_count; index++)
        put_block_mix(&blocks[index], unit.countdowns[index]);
    forget_forms_if_many();
    return -1;
}
