/* What hwcount will need in order to name an address: its mapping, and its heap block. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../native/remote_heap.h"
#include "model.h"

enum { KNOWN_RANGES = 256, LINE_BYTES = sizeof((struct map_line *)0)->text };

static struct {
    int lock;
    unsigned count;
    struct range {
        uint64_t start, end;
        enum code code;
    } ranges[KNOWN_RANGES];
    char text[8192];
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

static void keep_line(struct thread *thread, const char *text)
{
    struct map_line *line = new_record(thread, MAPS, sizeof *line);
    if (!line)
        return;
    line->process = process;
    memcpy(line->text, text, LINE_BYTES);
}

/* Keeps the line that holds `address` and the one before, which may be a stack's guard. These are
 * raw system calls, because a thread can be cancelled in the others. */
static struct range read_maps(struct thread *thread, uint64_t address)
{
    char lines[2][LINE_BYTES] = {{0}};
    struct range found = {address & -4096, (address | 4095) + 1, OWN_CODE};
    long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC), size;
    size_t length = 0, number = 0;
    bool done = false;
    while (!done && (size = syscall(SYS_read, file, maps.text, sizeof maps.text)) > 0)
        for (const char *at = maps.text; !done && at < maps.text + size; at++) {
            char *line = lines[number % 2], *rest;
            if (*at != '\n') {
                if (length < LINE_BYTES - 1)
                    line[length++] = *at;
                continue;
            }
            line[length] = 0;
            length = 0;
            uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
            number++;
            if ((done = address < end) && address >= start) {
                bool library = strstr(line, "/lib") && strstr(line, ".so");
                found = (struct range){
                    start, end, strstr(line, HEAP_LIBRARY_NAME) ? HEAP_LIBRARY_CODE : library};
                keep_line(thread, lines[number % 2]);
                keep_line(thread, line);
            }
        }
    syscall(SYS_close, file);
    return found;
}

static struct range range_of(struct thread *thread, uint64_t address)
{
    lock(&maps.lock);
    unsigned index = 0;
    while (index < maps.count &&
           address - maps.ranges[index].start >= maps.ranges[index].end - maps.ranges[index].start)
        index++;
    int saved_errno = errno;
    struct range range = index < maps.count ? maps.ranges[index] : read_maps(thread, address);
    errno = saved_errno;
    if (index == maps.count)
        index = maps.count < KNOWN_RANGES ? maps.count++ : KNOWN_RANGES - 1;
    memmove(maps.ranges + 1, maps.ranges, index * sizeof range);
    maps.ranges[0] = range;
    unlock(&maps.lock);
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
