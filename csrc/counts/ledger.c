#define _GNU_SOURCE
#include <string.h>
#include <sys/param.h>

#include "../common/own_memory.h"
#include "../common/profiler.h"
#include "counting.h"

_Static_assert(MIX_KINDS == (int)COUNT_BRANCHES_NOT_TAKEN, "the kinds of the mix come first");
_Static_assert(MIX_KINDS + OTHER_KINDS == COUNT_KINDS, "the other kinds follow them");

struct ledger *ledger;

static const size_t record_bytes[TABLE_COUNT] = {
    [TABLE_THREADS] = sizeof(struct counted_thread),
    [TABLE_MAPPINGS] = sizeof(struct counted_mapping),
    [TABLE_INSTRUCTIONS] = sizeof(struct counted_instruction),
    [TABLE_EVENTS] = sizeof(struct counted_events),
};

bool open_ledger(int file)
{
    ledger = map_own_memory(lseek(file, 0, SEEK_END), file);
    return ledger;
}

static char *first_record(enum ledger_table table)
{
    return (char *)ledger + ledger->arrays[table].offset;
}

bool open_own_ledger(size_t bytes)
{
    ledger = map_own_memory(bytes, -1);
    if (!ledger)
        return false;
    madvise(ledger, bytes, MADV_NOHUGEPAGE);
    size_t room = (bytes - MIN_PAGE_BYTES) / record_bytes[TABLE_THREADS];
    ledger->arrays[TABLE_THREADS] = (struct ledger_array){.offset = MIN_PAGE_BYTES, .room = room};
    return true;
}

void clear_own_ledger(void)
{
    struct ledger_array *threads = &ledger->arrays[TABLE_THREADS];
    size_t used = MIN(threads->taken, threads->room) * record_bytes[TABLE_THREADS];
    if (used <= MIN_PAGE_BYTES || madvise(first_record(TABLE_THREADS), used, MADV_DONTNEED))
        memset(first_record(TABLE_THREADS), 0, used);
    threads->taken = 0;
    ledger->settings.parts = ledger->memory_refused = 0;
}

void *take_records(enum ledger_table table, size_t count)
{
    struct ledger_array *array = &ledger->arrays[table];
    uint64_t first = __atomic_fetch_add(&array->taken, count, __ATOMIC_RELAXED);
    if (first + count > array->room)
        return NULL;
    return first_record(table) + first * record_bytes[table];
}

int32_t record_number(enum ledger_table table, const void *record)
{
    if (!record)
        return NO_RECORD;
    return ((const char *)record - first_record(table)) / record_bytes[table];
}

struct counted_thread *count_new_thread(const struct counted_thread *parent)
{
    struct counted_thread *thread = take_records(TABLE_THREADS, 1);
    if (!thread)
        return NULL;
    struct thread_ids ids;
    profiler_ids(&ids);
    thread->parent = record_number(TABLE_THREADS, parent);
    thread->pid = ids.pid;
    STORE_RELEASE(thread->tid, ids.tid);
    return thread;
}

int32_t note_code_mapping(const char *text)
{
    struct counted_mapping *mapping = ledger->keeps_places ? take_records(TABLE_MAPPINGS, 1) : NULL;
    if (mapping)
        memcpy(mapping->text, text, MIN(strlen(text), sizeof mapping->text - 1));
    return record_number(TABLE_MAPPINGS, mapping);
}
