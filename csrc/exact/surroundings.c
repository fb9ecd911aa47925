/* What hwcount will need in order to name an address: its mapping, and its heap block. */
#define _GNU_SOURCE
#include <string.h>
#include <unistd.h>

#include "../native/remote_heap.h"
#include "model.h"

enum { KNOWN_RANGES = 256 };

static struct {
    int lock;
    unsigned count;
    struct range {
        uint64_t start, end;
        enum code code;
        bool shared;
    } ranges[KNOWN_RANGES];
    struct maps_file file;
} maps;

static struct {
    int lock;
    uint64_t table;
    struct remote_heap reader;
    bool origin_noted[HEAP_SITES + HEAP_SNAPSHOTS];
    struct heap_snapshot stacks[HEAP_SNAPSHOTS_PER_SITE];
} heap;

/* The table is this process's own, even under the emulator. */
bool remote_read(int pid, uint64_t address, void *out, size_t size)
{
    (void)pid;
    memcpy(out, (const void *)(uintptr_t)address, size);
    return true;
}

void surroundings_reset(void)
{
    maps.lock = maps.count = heap.lock = 0;
    memset(heap.origin_noted, 0, sizeof heap.origin_noted);
}

void set_heap_table(uint64_t table) { STORE(heap.table, table); }

static void keep_line(struct thread *thread, const struct mapping *mapping)
{
    struct map_line *line = new_record(thread, MAPS, sizeof *line);
    if (!line)
        return;
    line->process = process;
    strcpy(line->text, mapping->text);
}

/* Keeps the line that holds `address` and the one before, which may be a stack's guard. */
static struct range read_maps(struct thread *thread, uint64_t address)
{
    struct range found = {address & -4096, (address | 4095) + 1, OWN_CODE, false};
    if (!maps_open(&maps.file))
        return found;
    struct mapping lines[2] = {{0}};
    for (size_t number = 0; maps_next(&maps.file, &lines[number % 2]); number++) {
        const struct mapping *line = &lines[number % 2], *before = &lines[(number + 1) % 2];
        if (address >= line->end)
            continue;
        if (address >= line->start) {
            bool library = strstr(line->text, "/lib") && strstr(line->text, ".so");
            enum code code = strstr(line->text, HEAP_LIBRARY_NAME) ? HEAP_LIBRARY_CODE : library;
            found = (struct range){line->start, line->end, code, line->shared};
            keep_line(thread, before);
            keep_line(thread, line);
        }
        break;
    }
    maps_close(&maps.file);
    return found;
}

static struct range range_of(struct thread *thread, uint64_t address)
{
    lock(&maps.lock);
    unsigned index = 0;
    while (index < maps.count &&
           address - maps.ranges[index].start >= maps.ranges[index].end - maps.ranges[index].start)
        index++;
    bool is_new = index == maps.count;
    struct range range = is_new ? read_maps(thread, address) : maps.ranges[index];
    if (is_new)
        index = maps.count < KNOWN_RANGES ? maps.count++ : KNOWN_RANGES - 1;
    memmove(maps.ranges + 1, maps.ranges, index * sizeof range);
    maps.ranges[0] = range;
    unlock(&maps.lock);
    if (is_new && range.shared && !is_known_as_shared(address, 1))
        review_shared_memory(thread, 0); /* it may be gone by the next slot */
    return range;
}

enum code note_mapping(struct thread *thread, uint64_t address)
{
    return range_of(thread, address).code;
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
    lock(&maps.lock);
    for (struct range *range = maps.ranges; range < maps.ranges + maps.count; range++)
        if (range->start < address + size && address < range->end)
            range->start = range->end = 0;
    unlock(&maps.lock);
}

static void note_origin(struct thread *thread, uint32_t origin)
{
    if (origin >= sizeof heap.origin_noted || heap.origin_noted[origin])
        return;
    heap.origin_noted[origin] = true;
    note_mapping(thread, (uintptr_t)syscall); /* every stack ends in the C library */
    size_t count = remote_heap_stacks(&heap.reader, origin, heap.stacks);
    for (const struct heap_snapshot *stack = heap.stacks; stack < heap.stacks + count; stack++) {
        struct allocation_stack *record = new_record(thread, STACKS, sizeof *record);
        if (!record)
            return;
        *record = (struct allocation_stack){process, origin, *stack};
        note_mapping(thread, stack->pc);
    }
}

void note_heap_block(struct thread *thread, uint64_t address)
{
    if (!LOAD(heap.table) || address - thread->last_seen.address < thread->last_seen.size)
        return;
    lock(&heap.lock);
    if (remote_heap_open(&heap.reader, 0, heap.table) &&
        remote_heap_find(&heap.reader, address, &thread->last_seen)) {
        struct sighting *record = new_record(thread, SIGHTINGS, sizeof *record);
        if (record)
            *record = (struct sighting){process, thread->slot >> SLOT_SHIFT, thread->last_seen};
        note_origin(thread, thread->last_seen.origin);
    }
    unlock(&heap.lock);
}
