/* What hwcount will need in order to name an address: its mapping, and its heap block. */
#define _GNU_SOURCE
#include <string.h>
#include <unistd.h>

#include "../common/remote_heap.h"
#include "model.h"

enum { KNOWN_RANGES = 256 };

/* A mapping that has been recorded. */
struct range {
    uint64_t start, end;
    enum code_owner owner;
    bool shared;
};

static struct {
    int lock;
    unsigned count;
    struct range ranges[KNOWN_RANGES]; /* the most recently used first */
    struct maps_file file;
} maps;

static struct {
    int lock;
    uint64_t table;
    struct remote_heap reader;
    bool origin_noted[HEAP_SITES];
    struct heap_snapshot stack;
} heap;

/* The table is this process's own, even under the emulator. */
bool remote_read(int pid, uint64_t address, void *out, size_t size)
{
    (void)pid;
    memcpy(out, (const void *)(uintptr_t)address, size);
    return true;
}

void address_context_reset(void)
{
    maps.lock = 0;
    maps.count = 0;
    heap.lock = 0;
    memset(heap.origin_noted, 0, sizeof heap.origin_noted);
}

void set_heap_table(uint64_t table) { STORE(heap.table, table); }

static void keep_line(struct thread *thread, const struct mapping *mapping)
{
    struct map_line *line = new_record(thread, KIND_MAP_LINE, sizeof *line);
    if (!line)
        return;
    line->process = process_number;
    strcpy(line->text, mapping->text);
}

/* Records the line that holds `address` and the one before, which may be a stack's guard. Returns
 * the former's range, or just the address's page if there is no such line. */
static struct range read_maps(struct thread *thread, uint64_t address)
{
    uint64_t page = address - address % MIN_PAGE_BYTES;
    struct range found = {page, page + MIN_PAGE_BYTES, PROGRAM_CODE, false};
    if (!maps_open(&maps.file))
        return found;
    struct mapping lines[2] = {{0}};
    for (size_t number = 0; maps_next(&maps.file, &lines[number % 2]); number++) {
        const struct mapping *line = &lines[number % 2], *before = &lines[(number + 1) % 2];
        if (address >= line->end)
            continue;
        if (address >= line->start) {
            found = (struct range){line->start, line->end, owner_of_code(line), line->shared};
            keep_line(thread, before);
            keep_line(thread, line);
        }
        break;
    }
    maps_close(&maps.file);
    return found;
}

static bool holds(const struct range *range, uint64_t address)
{
    return address - range->start < range->end - range->start;
}

static struct range range_of(struct thread *thread, uint64_t address)
{
    model_lock(&maps.lock);
    unsigned index = 0;
    while (index < maps.count && !holds(&maps.ranges[index], address))
        index++;
    bool is_new = index == maps.count;
    struct range range = is_new ? read_maps(thread, address) : maps.ranges[index];
    if (is_new)
        index = maps.count < KNOWN_RANGES ? maps.count++ : KNOWN_RANGES - 1;
    memmove(maps.ranges + 1, maps.ranges, index * sizeof range);
    maps.ranges[0] = range;
    model_unlock(&maps.lock);
    if (is_new && range.shared && !is_known_as_shared(address, 1))
        review_shared_memory(thread, 0); /* it may be gone by the next slot */
    return range;
}

enum code_owner note_mapping(struct thread *thread, uint64_t address)
{
    return range_of(thread, address).owner;
}

bool on_own_stack(struct thread *thread, uintptr_t frame)
{
    if (frame >= thread->stack_top)
        return false;
    if (!thread->stack_bottom || frame < thread->stack_bottom) {
        struct range range = range_of(thread, frame);
        if (range.end <= thread->stack_top)
            return false;
        thread->stack_bottom = range.start;
    }
    return true;
}

void forget_mappings(uint64_t address, uint64_t size)
{
    model_lock(&maps.lock);
    for (struct range *range = maps.ranges; range < maps.ranges + maps.count; range++)
        if (range->start < address + size && address < range->end)
            range->start = range->end = 0;
    model_unlock(&maps.lock);
}

static void note_origin(struct thread *thread, uint32_t origin)
{
    if (origin >= sizeof heap.origin_noted || heap.origin_noted[origin])
        return;
    heap.origin_noted[origin] = true;
    note_mapping(thread, (uintptr_t)syscall); /* every stack ends in the C library */
    if (!remote_heap_stack(&heap.reader, origin, &heap.stack))
        return;
    struct allocation_stack *record = new_record(thread, KIND_ALLOCATION_STACK, sizeof *record);
    if (!record)
        return;
    *record = (struct allocation_stack){process_number, origin, heap.stack};
    note_mapping(thread, heap.stack.pc);
}

void note_heap_block(struct thread *thread, uint64_t address)
{
    struct heap_block *block = &thread->last_heap_block;
    if (!LOAD(heap.table) || address - block->address < block->size)
        return;
    model_lock(&heap.lock);
    if (remote_heap_open(&heap.reader, 0, heap.table) &&
        remote_heap_find(&heap.reader, address, block)) {
        struct heap_observation *record = new_record(thread, KIND_HEAP_OBSERVATION, sizeof *record);
        if (record)
            *record = (struct heap_observation){process_number, slot_number(thread), *block};
        note_origin(thread, block->origin);
    }
    model_unlock(&heap.lock);
}
