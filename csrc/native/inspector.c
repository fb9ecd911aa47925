/* Copying from live processes what their samples will need once the processes are gone. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "clock.h"
#include "records.h"
#include "remote_heap.h"

enum {
    PROCESS_SLOTS = 1024,
    MEMO_SLOTS = 1 << 16,
    RECENT_BLOCKS = 16,
    CODE_GRANULE = 128, /* a copy is the granule of the sampled address and one each side */
    MIN_PAGE = 4096,
    /* Bounds what the profiler takes from a program with many pointers in its registers. */
    READS_PER_ROUND = 512,
    /* Reading a process's mappings takes at most one part in this many of the time. */
    MAPS_PAUSE = 30,
};

struct process {
    uint32_t pid, rounds;
    uint32_t tid; /* of the thread through which it is read */
    uint64_t incarnation, heap_table, last_round, checked_round, maps_read, maps_due;
    bool first_has_ended;
};

/* Every record of ours starts so. */
struct lead {
    struct perf_event_header header;
    uint32_t pid, origin;
    uint64_t time;
};

struct hwc_inspector {
    struct hwc_format format;
    bool denied, reads_maps, out_of_memory;
    uint64_t round, time, incarnations, skipped;
    char *out;
    size_t used, capacity;
    /* Both tables forget on a collision, which only costs a second copy. */
    struct process processes[PROCESS_SLOTS];
    uint64_t memo[MEMO_SLOTS];
    struct heap_block recent[RECENT_BLOCKS];
    size_t recent_count;
    struct remote_heap heap;
    uint64_t heap_owner; /* an incarnation */
    struct heap_snapshot stacks[HEAP_SNAPSHOTS_PER_SITE];
};

struct hwc_inspector *hwc_inspector_create(const struct hwc_format *format, int reads_maps)
{
    struct hwc_inspector *inspector = calloc(1, sizeof *inspector);
    if (inspector) {
        inspector->format = *format;
        inspector->reads_maps = reads_maps;
    }
    return inspector;
}

void hwc_inspector_destroy(struct hwc_inspector *inspector)
{
    free(inspector->out);
    free(inspector);
}

int hwc_inspector_denied(const struct hwc_inspector *inspector) { return inspector->denied; }

uint64_t hwc_inspector_skipped(const struct hwc_inspector *inspector) { return inspector->skipped; }

static uint64_t mix(uint64_t seed, uint64_t value)
{
    uint64_t hash = (seed ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t memo_hash(const struct process *process, uint64_t scope, uint64_t value)
{
    return mix(mix(mix(0, process->incarnation), scope), value);
}

static bool first_time(struct hwc_inspector *inspector, const struct process *process,
                       uint64_t scope, uint64_t value)
{
    uint64_t hash = memo_hash(process, scope, value);
    uint64_t *slot = &inspector->memo[hash % MEMO_SLOTS];
    bool fresh = *slot != hash;
    *slot = hash;
    return fresh;
}

static void emit(struct hwc_inspector *inspector, uint32_t type, uint32_t pid, uint32_t origin,
                 const void *body, size_t size)
{
    struct lead lead = {{type, 0, sizeof lead + size}, pid, origin, inspector->time};
    if (lead.header.size > inspector->capacity - inspector->used) {
        size_t capacity = 2 * inspector->capacity + lead.header.size;
        char *larger = realloc(inspector->out, capacity);
        inspector->out_of_memory |= !larger;
        if (!larger)
            return;
        inspector->out = larger;
        inspector->capacity = capacity;
    }
    memcpy(inspector->out + inspector->used, &lead, sizeof lead);
    memcpy(inspector->out + inspector->used + sizeof lead, body, size);
    inspector->used += lead.header.size;
}

static void copy_code(struct hwc_inspector *inspector, const struct process *process, uint64_t ip)
{
    uint64_t granule = ip - ip % CODE_GRANULE, page = ip - ip % MIN_PAGE;
    if (!first_time(inspector, process, HWC_RECORD_CODE, granule))
        return;
    struct {
        uint64_t address;
        char code[3 * CODE_GRANULE];
    } body = {granule - CODE_GRANULE, {0}};
    uint64_t end = granule + 2 * CODE_GRANULE;
    if (!remote_read(process->tid, body.address, body.code, end - body.address)) {
        body.address = body.address > page ? body.address : page;
        end = end < page + MIN_PAGE ? end : page + MIN_PAGE;
        if (!remote_read(process->tid, body.address, body.code, end - body.address)) {
            inspector->denied |= errno == EPERM || errno == ENOSYS;
            if (errno == ESRCH) /* the thread has ended, but another may yet be sampled here */
                inspector->memo[memo_hash(process, HWC_RECORD_CODE, granule) % MEMO_SLOTS] = 0;
            return;
        }
    }
    emit(inspector, HWC_RECORD_CODE, process->pid, 0, &body, 8 + end - body.address);
}

/* Each new line, with the last time at which it was not there. */
static void copy_maps(struct hwc_inspector *inspector, struct process *process)
{
    if (inspector->time < process->maps_due)
        return;
    struct {
        uint64_t absent_at;
        char line[4608];
    } body = {process->maps_read, {0}};
    uint64_t began = nanoseconds(CLOCK_MONOTONIC);
    FILE *maps = remote_maps_open(process->tid);
    if (!maps)
        return;
    while (fgets(body.line, sizeof body.line - 8, maps)) {
        uint64_t hash = 0;
        size_t length = strcspn(body.line, "\n");
        memset(body.line + length, 0, 8);
        for (size_t index = 0; index < length; index++)
            hash = mix(hash, body.line[index]);
        if (first_time(inspector, process, HWC_RECORD_MAPS_LINE, hash))
            emit(inspector, HWC_RECORD_MAPS_LINE, process->pid, 0, &body, 16 + length / 8 * 8);
    }
    fclose(maps);
    process->maps_read = began;
    process->maps_due = began + MAPS_PAUSE * (nanoseconds(CLOCK_MONOTONIC) - began);
}

static void copy_block(struct hwc_inspector *inspector, const struct process *process,
                       uint64_t pointer)
{
    for (size_t index = 0; index < RECENT_BLOCKS && index < inspector->recent_count; index++)
        if (pointer - inspector->recent[index].address < inspector->recent[index].size)
            return;
    struct heap_block block;
    if (!first_time(inspector, process, inspector->round << 16, pointer))
        return;
    if (inspector->heap.reads >= READS_PER_ROUND) {
        inspector->skipped++;
        return;
    }
    if (!remote_heap_find(&inspector->heap, pointer, &block))
        return;
    inspector->recent[inspector->recent_count++ % RECENT_BLOCKS] = block;
    emit(inspector, HWC_RECORD_BLOCK, process->pid, block.origin, &block, 16);
    if (!first_time(inspector, process, HWC_RECORD_ORIGIN, block.origin))
        return;
    size_t count = remote_heap_stacks(&inspector->heap, block.origin, inspector->stacks);
    for (size_t index = 0; index < count; index++)
        emit(inspector, HWC_RECORD_ORIGIN, process->pid, block.origin, &inspector->stacks[index],
             offsetof(struct heap_snapshot, stack) + inspector->stacks[index].size / 8 * 8);
}

static bool open_heap(struct hwc_inspector *inspector, struct process *process)
{
    bool new_round = process->last_round != inspector->round;
    process->last_round = inspector->round;
    /* Loading can take long, and some processes never have a table: look ever more seldom. */
    if (new_round && !process->heap_table && __builtin_popcount(++process->rounds) == 1)
        process->heap_table = remote_heap_locate(process->tid);
    if (!process->heap_table)
        return false;
    if (!new_round && inspector->heap_owner == process->incarnation) {
        inspector->heap.pid = process->tid;
        return true;
    }
    inspector->recent_count = 0;
    bool opened = remote_heap_open(&inspector->heap, process->tid, process->heap_table);
    inspector->heap_owner = opened ? process->incarnation : 0;
    return opened;
}

/* The first thread, which nearly always lasts as long as the process; or else the sampled one. */
static void choose_thread(struct hwc_inspector *inspector, struct process *process, uint32_t tid)
{
    if (process->checked_round != inspector->round) {
        process->checked_round = inspector->round;
        char byte;
        process->first_has_ended = !remote_read(process->pid, 0, &byte, 1) && errno == ESRCH;
    }
    process->tid = process->first_has_ended ? tid : process->pid;
}

static void inspect_sample(struct hwc_inspector *inspector, const char *buffer,
                           const struct hwc_sample *sample)
{
    struct process *process = &inspector->processes[sample->pid % PROCESS_SLOTS];
    if (process->pid != sample->pid)
        *process = (struct process){.pid = sample->pid, .incarnation = ++inspector->incarnations};
    choose_thread(inspector, process, sample->tid);
    if (inspector->reads_maps)
        copy_maps(inspector, process);
    copy_code(inspector, process, sample->ip);
    if (!open_heap(inspector, process))
        return;
    if (sample->address >= MIN_PAGE)
        copy_block(inspector, process, sample->address);
    for (size_t index = 0; sample->registers && index < inspector->format.events->register_count;
         index++) {
        uint64_t value;
        memcpy(&value, buffer + sample->registers + 8 * index, sizeof value);
        if (value >= MIN_PAGE)
            copy_block(inspector, process, value);
    }
}

/* After exec, or when a pid is used again, what we knew of it is about other memory. */
static void forget_if_replaced(struct hwc_inspector *inspector, const char *record,
                               const struct perf_event_header *header)
{
    uint32_t pids[2];
    if (header->size < sizeof *header + sizeof pids)
        return;
    memcpy(pids, record + sizeof *header, sizeof pids);
    if ((header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) ||
        (header->type == PERF_RECORD_FORK && pids[0] != pids[1]))
        inspector->processes[pids[0] % PROCESS_SLOTS].pid = 0;
}

int hwc_inspect(struct hwc_inspector *inspector, const char *buffer, size_t size, const char **out,
                size_t *out_size)
{
    inspector->time = nanoseconds(CLOCK_MONOTONIC);
    inspector->round++;
    inspector->used = inspector->heap.reads = 0;
    struct perf_event_header header;
    struct hwc_sample sample;
    for (size_t offset = 0, length; (length = read_header(buffer, size, offset, &header));
         offset += length)
        forget_if_replaced(inspector, buffer + offset, &header);
    for (size_t offset = 0, length; (length = read_header(buffer, size, offset, &header));
         offset += length)
        if (header.type == PERF_RECORD_SAMPLE &&
            read_sample(&inspector->format, buffer, offset, &header, &sample))
            inspect_sample(inspector, buffer, &sample);
    *out = inspector->out;
    *out_size = inspector->used;
    return inspector->out_of_memory ? -ENOMEM : 0;
}
