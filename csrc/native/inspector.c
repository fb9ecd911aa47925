#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "../common/compiler.h"
#include "../common/remote_heap.h"
#include "blocked_threads.h"
#include "clock.h"
#include "inspector.h"
#include "record_reader.h"
#include "remote_process.h"

enum {
    PROCESS_SLOTS = 1024,
    MEMO_SLOTS = 1 << 16,
    RECENT_BLOCKS = 16,
    /* Bounds what the profiler takes from a program with many pointers in its registers. */
    READS_PER_ROUND = 512,
    /* Reading a process's mappings takes at most one part in this many of the time. */
    MAPS_PAUSE = 30,
    /* Looking for new binaries takes at most one part in this many. */
    FILES_PAUSE = 200,
    ROUNDS_PER_THREAD_NAME = 16,
};

struct process {
    uint32_t pid;
    uint32_t tid;    /* of the thread through which it is read */
    uint64_t serial; /* which tells it from an earlier process or program with the same pid */
    uint64_t heap_table;
    uint32_t rounds_without_table;
    uint64_t heap_round;   /* the last round in which its heap was wanted */
    uint64_t thread_round; /* the last in which `first_has_ended` was checked */
    uint64_t maps_read_at, maps_due_at, files_due_at;
    bool has_new_code; /* since its binaries were last held */
    bool first_has_ended;
};

struct hwc_inspector {
    struct hwc_format format;
    bool denied, reads_maps, out_of_memory;
    uint64_t round, time, last_serial, skipped;
    char *out;
    size_t used, capacity;
    /* Both tables forget on a collision, which only costs a second copy. */
    struct process processes[PROCESS_SLOTS];
    uint64_t memo[MEMO_SLOTS]; /* hashes of what has been copied */
    struct heap_block recent[RECENT_BLOCKS];
    size_t recent_count;
    struct hwc_held_files *held;
    struct blocked_threads blocked;
    struct remote_heap heap;
    uint64_t heap_owner; /* the serial of the process that `heap` is open on */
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

void hwc_inspector_hold_files(struct hwc_inspector *inspector, struct hwc_held_files *held)
{
    inspector->held = held;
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
    uint64_t hash = (seed ^ value) * HASH_MULTIPLIER;
    return hash ^ hash >> 32;
}

static uint64_t memo_hash(const struct process *process, uint64_t scope, uint64_t value)
{
    return mix(mix(mix(0, process->serial), scope), value);
}

/* Returns whether this value is new to this process and scope, and remembers it. */
static bool is_first_time(struct hwc_inspector *inspector, const struct process *process,
                          uint64_t scope, uint64_t value)
{
    uint64_t hash = memo_hash(process, scope, value);
    uint64_t *slot = &inspector->memo[hash % MEMO_SLOTS];
    bool fresh = *slot != hash;
    *slot = hash;
    return fresh;
}

/* Writes the first `size` bytes of a record, whose header needs only its type, pid and origin. */
static void emit(struct hwc_inspector *inspector, void *record, size_t size)
{
    struct hwc_copy_header *header = record;
    header->record_size = size;
    header->time = inspector->time;
    if (size > inspector->capacity - inspector->used) {
        size_t capacity = 2 * inspector->capacity + size;
        char *larger = realloc(inspector->out, capacity);
        if (!larger) {
            inspector->out_of_memory = true;
            return;
        }
        inspector->out = larger;
        inspector->capacity = capacity;
    }
    memcpy(inspector->out + inspector->used, record, size);
    inspector->used += size;
}

static void copy_code(struct hwc_inspector *inspector, struct process *process, uint64_t ip)
{
    uint64_t granule = ip - ip % HWC_CODE_GRANULE_BYTES;
    if (!is_first_time(inspector, process, HWC_RECORD_CODE, granule))
        return;
    process->has_new_code = true;
    struct hwc_code_record record = {.header = {.type = HWC_RECORD_CODE, .pid = process->pid}};
    uint64_t start = granule - HWC_CODE_GRANULE_BYTES, end = start + sizeof record.code;
    if (!remote_read(process->tid, start, record.code, end - start)) {
        /* The page before or the page after may not be mapped. */
        uint64_t page = ip - ip % MIN_PAGE_BYTES;
        start = MAX(start, page);
        end = MIN(end, page + MIN_PAGE_BYTES);
        if (!remote_read(process->tid, start, record.code, end - start)) {
            inspector->denied |= errno == EPERM || errno == ENOSYS;
            if (errno == ESRCH) /* the thread has ended, but another may yet be sampled here */
                inspector->memo[memo_hash(process, HWC_RECORD_CODE, granule) % MEMO_SLOTS] = 0;
            return;
        }
    }
    record.address = start;
    emit(inspector, &record, offsetof(struct hwc_code_record, code) + end - start);
}

static void copy_new_maps_lines(struct hwc_inspector *inspector, struct process *process)
{
    if (inspector->time < process->maps_due_at)
        return;
    struct hwc_maps_line_record record = {
        .header = {.type = HWC_RECORD_MAPS_LINE, .pid = process->pid},
        .absent_at = process->maps_read_at};
    uint64_t began = nanoseconds(CLOCK_MONOTONIC);
    FILE *maps = remote_maps_open(process->tid);
    if (!maps)
        return;
    /* Each line is padded to a multiple of 8 bytes, with at least one zero. */
    while (fgets(record.line, sizeof record.line - 8, maps)) {
        size_t length = strcspn(record.line, "\n"), padded = length / 8 * 8 + 8;
        memset(record.line + length, 0, 8);
        uint64_t hash = 0;
        for (size_t index = 0; index < length; index++)
            hash = mix(hash, record.line[index]);
        if (is_first_time(inspector, process, HWC_RECORD_MAPS_LINE, hash))
            emit(inspector, &record, offsetof(struct hwc_maps_line_record, line) + padded);
    }
    fclose(maps);
    process->maps_read_at = began;
    process->maps_due_at = began + MAPS_PAUSE * (nanoseconds(CLOCK_MONOTONIC) - began);
}

static void copy_thread_name(struct hwc_inspector *inspector, const struct process *process,
                             uint32_t tid)
{
    /* A thread may rename itself, so it is asked again now and then. */
    uint64_t occasion = inspector->round / ROUNDS_PER_THREAD_NAME << 32 | tid;
    if (!is_first_time(inspector, process, HWC_RECORD_THREAD_NAME, occasion))
        return;
    struct hwc_thread_name_record record = {
        .header = {.type = HWC_RECORD_THREAD_NAME, .pid = process->pid}, .tid = tid};
    if (remote_line(tid, "comm", record.name, sizeof record.name))
        emit(inspector, &record, sizeof record);
}

/* hwcount's own process is left out, since its descriptors are then the program's. */
static void hold_new_files(struct hwc_inspector *inspector, struct process *process)
{
    if (!inspector->held || !process->has_new_code || inspector->time < process->files_due_at)
        return;
    uint64_t began = nanoseconds(CLOCK_MONOTONIC), work = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    if ((int)process->pid != getpid())
        hwc_hold_mapped_files(inspector->held, process->tid);
    process->has_new_code = false;
    process->files_due_at = began + FILES_PAUSE * (nanoseconds(CLOCK_THREAD_CPUTIME_ID) - work);
}

static void copy_origin(struct hwc_inspector *inspector, const struct process *process,
                        uint32_t origin)
{
    if (!is_first_time(inspector, process, HWC_RECORD_ORIGIN, origin))
        return;
    struct hwc_origin_record record = {
        .header = {.type = HWC_RECORD_ORIGIN, .pid = process->pid, .origin = origin}};
    if (!remote_heap_stack(&inspector->heap, origin, &record.snapshot))
        return;
    size_t stack_size = record.snapshot.size / 8 * 8;
    emit(inspector, &record, offsetof(struct hwc_origin_record, snapshot.stack) + stack_size);
}

static void copy_block(struct hwc_inspector *inspector, const struct process *process,
                       uint64_t pointer)
{
    for (size_t index = 0; index < RECENT_BLOCKS && index < inspector->recent_count; index++)
        if (pointer - inspector->recent[index].address < inspector->recent[index].size)
            return;
    /* A pointer is looked up once in a round. The shift keeps this scope from the records' types.
     */
    if (!is_first_time(inspector, process, inspector->round << 16, pointer))
        return;
    if (inspector->heap.reads >= READS_PER_ROUND) {
        inspector->skipped++;
        return;
    }
    struct heap_block block;
    if (remote_heap_find(&inspector->heap, pointer, &block))
        inspector->recent[inspector->recent_count++ % RECENT_BLOCKS] = block;
    else if (remote_heap_may_skip(&inspector->heap, pointer))
        block = (struct heap_block){.address = pointer};
    else
        return;
    struct hwc_block_record record = {
        .header = {.type = HWC_RECORD_BLOCK, .pid = process->pid, .origin = block.origin},
        .address = block.address,
        .size = block.size};
    emit(inspector, &record, sizeof record);
    copy_origin(inspector, process, block.origin);
}

static bool open_heap(struct hwc_inspector *inspector, struct process *process)
{
    bool new_round = process->heap_round != inspector->round;
    process->heap_round = inspector->round;
    if (new_round && !process->heap_table) {
        /* Loading can take long, and some processes never have a table, so look ever more seldom:
         * in rounds 1, 2, 4, 8 and so on. */
        if (__builtin_popcount(++process->rounds_without_table) == 1)
            process->heap_table = remote_heap_locate(process->tid);
    }
    if (!process->heap_table)
        return false;
    if (!new_round && inspector->heap_owner == process->serial) {
        inspector->heap.pid = process->tid;
        return true;
    }
    inspector->recent_count = 0;
    bool opened = remote_heap_open(&inspector->heap, process->tid, process->heap_table);
    inspector->heap_owner = opened ? process->serial : 0;
    return opened;
}

/* Memory is read through the first thread, which nearly always lasts as long as the process. If it
 * has ended, the sampled thread serves. */
static void choose_thread(struct hwc_inspector *inspector, struct process *process, uint32_t tid)
{
    if (process->thread_round != inspector->round) {
        process->thread_round = inspector->round;
        char byte;
        process->first_has_ended = !remote_read(process->pid, 0, &byte, 1) && errno == ESRCH;
    }
    process->tid = process->first_has_ended ? tid : process->pid;
}

static struct process *process_of(struct hwc_inspector *inspector, uint32_t pid, uint32_t tid)
{
    struct process *process = &inspector->processes[pid % PROCESS_SLOTS];
    if (process->pid != pid)
        *process = (struct process){.pid = pid, .serial = ++inspector->last_serial};
    choose_thread(inspector, process, tid);
    return process;
}

static void inspect_sample(struct hwc_inspector *inspector, const char *buffer,
                           const struct hwc_sample *sample)
{
    struct process *process = process_of(inspector, sample->pid, sample->tid);
    if (inspector->reads_maps) {
        copy_new_maps_lines(inspector, process);
        copy_thread_name(inspector, process, sample->tid);
    }
    copy_code(inspector, process, sample->ip);
    hold_new_files(inspector, process);
    if (!open_heap(inspector, process))
        return;
    if (inspector->format.events[sample->event].sample_type & PERF_SAMPLE_ADDR) {
        if (sample->address >= MIN_PAGE_BYTES)
            copy_block(inspector, process, sample->address);
        return;
    }
    uint64_t value;
    for (unsigned bit = 0; bit < 64; bit++)
        if (read_register(&inspector->format, buffer, sample, bit, &value) &&
            value >= MIN_PAGE_BYTES)
            copy_block(inspector, process, value);
}

/* After exec, or when a pid is used again, what we knew of it is about other memory. */
static void forget_if_replaced(struct hwc_inspector *inspector, const char *record,
                               const struct perf_event_header *header)
{
    struct {
        uint32_t pid, parent; /* the second is a parent only in a fork record */
    } task;
    if (header->size < sizeof *header + sizeof task)
        return;
    memcpy(&task, record + sizeof *header, sizeof task);
    bool is_exec = header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC;
    bool is_new_process = header->type == PERF_RECORD_FORK && task.pid != task.parent;
    if (is_exec || is_new_process)
        inspector->processes[task.pid % PROCESS_SLOTS].pid = 0;
}

/* Without records of switches, any thread that shows itself may block next. */
static void note_if_may_block(struct hwc_inspector *inspector, const char *buffer, size_t offset,
                              const struct perf_event_header *header)
{
    struct hwc_sample who;
    uint16_t state =
        header->misc & (PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
    bool has_blocked = header->type == PERF_RECORD_SWITCH && state == PERF_RECORD_MISC_SWITCH_OUT;
    if ((has_blocked || inspector->reads_maps) &&
        read_task(&inspector->format, buffer, offset, header, &who))
        blocked_threads_add(&inspector->blocked,
                            (struct candidate){who.pid, who.tid, !has_blocked});
}

static void copy_blocked_threads(struct hwc_inspector *inspector)
{
    struct hwc_blocked_record record;
    struct allowance round = blocked_threads_allowance(&inspector->blocked, inspector->round);
    for (size_t size; (size = blocked_threads_next(&inspector->blocked, &round, &record));) {
        emit(inspector, &record, size);
        struct process *process = process_of(inspector, record.header.pid, record.tid);
        if (inspector->reads_maps)
            copy_new_maps_lines(inspector, process);
        if (record.futex && open_heap(inspector, process))
            copy_block(inspector, process, record.futex);
    }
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
         offset += length) {
        forget_if_replaced(inspector, buffer + offset, &header);
        note_if_may_block(inspector, buffer, offset, &header);
    }
    copy_blocked_threads(inspector);
    for (size_t offset = 0, length; (length = read_header(buffer, size, offset, &header));
         offset += length)
        if (header.type == PERF_RECORD_SAMPLE &&
            read_sample(&inspector->format, buffer, offset, &header, &sample))
            inspect_sample(inspector, buffer, &sample);
    *out = inspector->out;
    *out_size = inspector->used;
    return inspector->out_of_memory ? -ENOMEM : 0;
}
