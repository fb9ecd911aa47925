/* Finding the blocks of a request, and where in them the status flags are live. */
#include <stdlib.h>
#include <string.h>

#include "generator.h"

/* No block is begun after this many instructions. Much of a large function never runs. */
enum { WANTED_INSTRUCTIONS = 200 };

static const struct form cut_short = {
    .flow = FLOW_UNTRANSLATABLE, .flags_kept = ALL_STATUS_FLAGS, .borrowed = NO_REGISTER};

struct search {
    const struct request *request;
    struct graph *graph;
    bool is_start[WINDOW_BYTES];
    int64_t waiting[2 * MAX_UNIT_INSTRUCTIONS + 1];
    size_t waiting_count;
};

static int64_t distance_in(const uint8_t *code, const struct form *form)
{
    int32_t distance = 0;
    if (form->distance_size == 1)
        return (int8_t)code[form->distance_at];
    memcpy(&distance, code + form->distance_at, form->distance_size);
    return distance;
}

static bool has_room_for(const struct graph *graph, const struct form *form)
{
    return graph->instruction_count < MAX_UNIT_INSTRUCTIONS &&
           graph->access_count + form->access_count <= MAX_UNIT_ACCESSES;
}

static void add_instruction(struct search *search, struct block *block, const struct form *form)
{
    struct graph *graph = search->graph;
    int64_t at = block->end;
    block->end += form->size;
    block->last = &graph->instructions[graph->instruction_count++];
    int64_t target = block->end + distance_in(search->request->code + at, form);
    *block->last = (struct instruction){.form = form, .at = at, .target = target};
    graph->access_count += form->access_count;
}

/* Returns false if it meets an instruction that is not known, at the block's `end`. The block is
 * left without a `last` if there is no room for it, or the window cuts its first instruction. */
static bool read_block(struct search *search, struct block *block)
{
    const struct request *request = search->request;
    do {
        const struct form *form = NULL;
        enum lookup found =
            find_form(request->code + block->end, request->size - block->end, &form);
        if (found == FORM_UNKNOWN)
            return false;
        if (found == FORM_CUT_SHORT || !has_room_for(search->graph, form))
            break;
        add_instruction(search, block, form);
    } while (block->last->form->flow == FLOW_NEXT && block->end < request->size &&
             !search->is_start[block->end]);
    return true;
}

/* The code after a block is taken up first, and a function that is called is left for later. */
static void add_successors(struct search *search, const struct block *block)
{
    enum flow flow = block->last->form->flow;
    if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
        search->waiting[search->waiting_count++] = block->last->target;
    if (flow == FLOW_NEXT || flow == FLOW_BRANCH || flow == FLOW_CALL ||
        flow == FLOW_INDIRECT_CALL || flow == FLOW_SYSCALL)
        search->waiting[search->waiting_count++] = block->end;
}

static int compare_starts(const void *first, const void *second)
{
    int64_t one = ((const struct block *)first)->start,
            other = ((const struct block *)second)->start;
    return (one > other) - (one < other);
}

const struct block *block_starting_at(const struct graph *graph, int64_t start)
{
    struct block key = {.start = start};
    return bsearch(&key, graph->blocks, graph->block_count, sizeof key, compare_starts);
}

/* In any code that is not part of this unit, all the flags are taken to be live. */
static unsigned live_flags_at(const struct graph *graph, int64_t start)
{
    const struct block *block = block_starting_at(graph, start);
    return block ? block->live_flags : ALL_STATUS_FLAGS;
}

static unsigned live_flags_after(const struct graph *graph, const struct block *block)
{
    switch (block->last->form->flow) {
    case FLOW_NEXT: return live_flags_at(graph, block->end);
    case FLOW_BRANCH:
        return live_flags_at(graph, block->end) | live_flags_at(graph, block->last->target);
    case FLOW_JUMP:
    case FLOW_CALL: return live_flags_at(graph, block->last->target);
    default: return ALL_STATUS_FLAGS;
    }
}

/* Each pass starts from an answer that is safe, and the second settles nearly all loops. */
static void follow_flags(struct graph *graph, bool may_change)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t index = graph->block_count; index--;) {
            struct block *block = &graph->blocks[index];
            unsigned live = may_change ? ALL_STATUS_FLAGS : live_flags_after(graph, block);
            for (struct instruction *each = block->last + 1; each-- > block->first;)
                live = each->live_flags = each->form->flags_read | (live & each->form->flags_kept);
            block->live_flags = live;
        }
    }
}

static struct block *begin_block(struct graph *graph, int64_t start)
{
    struct block *block = &graph->blocks[graph->block_count];
    *block = (struct block){.start = start,
                            .end = start,
                            .first = &graph->instructions[graph->instruction_count],
                            .live_flags = ALL_STATUS_FLAGS};
    return block;
}

int find_blocks(const struct request *request, struct graph *graph)
{
    static struct search search;
    search.request = request;
    search.graph = graph;
    search.waiting[0] = request->entry;
    search.waiting_count = 1;
    memset(search.is_start, 0, sizeof search.is_start);
    for (size_t index = 0; index < request->known_count; index++)
        search.is_start[request->known[index] % WINDOW_BYTES] = true;
    graph->block_count = graph->instruction_count = graph->access_count = 0;

    while (search.waiting_count && graph->instruction_count < WANTED_INSTRUCTIONS) {
        int64_t start = search.waiting[--search.waiting_count];
        if (start < 0 || start >= request->size || search.is_start[start])
            continue;
        search.is_start[start] = true;
        struct block *block = begin_block(graph, start);
        if (!read_block(&search, block))
            return block->end;
        if (block->last) {
            graph->block_count++;
            add_successors(&search, block);
        }
    }
    if (!graph->block_count) { /* its mapping ends in the middle of an instruction */
        add_instruction(&search, begin_block(graph, request->entry), &cut_short);
        graph->block_count = 1;
    }
    qsort(graph->blocks, graph->block_count, sizeof *graph->blocks, compare_starts);
    follow_flags(graph, request->traits & CODE_MAY_CHANGE);
    return -1;
}
