/* The model's memory. None of it comes from malloc, which would move the program's blocks. */
#define _GNU_SOURCE
#include <errno.h>
#include <sys/mman.h>

#include "../common/own_memory.h"
#include "model.h"

/* Pages are found through a table of two levels, whose leaves are made on first use. */
enum { LEAVES = 1 << 20 };
enum { HISTORIES_AT_ONCE = 256 };

bool stopped;

static struct page **leaves;
static struct {
    int lock;
    struct history *next, *end;
} histories;

/* The program may be as short of address space as the model is, so it gets the arena's unused end.
 * A thread that takes a chunk after the count is read here will find `stopped` set. */
static void stop_counting(uint64_t *cause)
{
    if (__atomic_exchange_n(&stopped, true, __ATOMIC_SEQ_CST))
        return;
    STORE(*cause, 1);
    uint64_t used = (1 + __atomic_load_n(&arena->chunks, __ATOMIC_SEQ_CST)) * CHUNK_BYTES;
    if (used < arena_bytes)
        munmap((char *)arena + used, arena_bytes - used);
}

void give_up_memory(void) { stop_counting(&arena->memory_refused); }

void *private_memory(size_t size)
{
    int saved_errno = errno;
    void *memory = map_own_memory(size, -1);
    if (!memory)
        give_up_memory();
    errno = saved_errno;
    return memory;
}

void storage_reset(void)
{
    leaves = private_memory(LEAVES * sizeof *leaves);
    histories.lock = 0;
}

void *new_record(struct thread *thread, enum record_kind kind, size_t size)
{
    struct chunk *chunk = thread->chunks[kind];
    if (!chunk || sizeof *chunk + (chunk->count + 1) * size > CHUNK_BYTES) {
        uint64_t offset = __atomic_add_fetch(&arena->chunks, 1, __ATOMIC_SEQ_CST) * CHUNK_BYTES;
        if (offset + CHUNK_BYTES > arena_bytes)
            stop_counting(&arena->full);
        if (__atomic_load_n(&stopped, __ATOMIC_SEQ_CST))
            return NULL;
        chunk = (struct chunk *)((char *)arena + offset);
        thread->chunks[kind] = chunk;
        chunk->kind = kind;
    }
    return chunk->records + chunk->count++ * size;
}

struct page *page_at(uint64_t address, bool create)
{
    uint64_t number = without_tag(address) >> model_page_shift();
    struct page **place = &leaves[number >> LEAF_SHIFT];
    struct page *leaf = LOAD_ACQUIRE(*place);
    if (!leaf && create) {
        struct page *fresh = private_memory(sizeof *fresh << LEAF_SHIFT);
        if (!fresh)
            return NULL;
        if (COMPARE_AND_SWAP(*place, leaf, fresh))
            leaf = fresh;
        else
            munmap(fresh, sizeof *fresh << LEAF_SHIFT);
    }
    return leaf ? &leaf[number % (1 << LEAF_SHIFT)] : NULL;
}

struct history *add_history(struct thread_page *thread_page)
{
    model_lock(&histories.lock);
    if (histories.next == histories.end) {
        histories.next = private_memory(HISTORIES_AT_ONCE * sizeof *histories.next);
        histories.end = histories.next ? histories.next + HISTORIES_AT_ONCE : NULL;
    }
    if (!thread_page->history && histories.next)
        STORE_RELEASE(thread_page->history, histories.next++);
    struct history *history = thread_page->history;
    model_unlock(&histories.lock);
    return history;
}
