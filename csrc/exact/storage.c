/* The model's memory. None of it comes from malloc, which would move the program's blocks. */
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

#include "../common/own_memory.h"
#include "model.h"

enum { LEAF_SHIFT = 18, LEAVES = 1 << 20, HISTORIES_AT_ONCE = 256, SPINS = 200, DEEPEST = 4 };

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

/* The locks that this thread has or waits for. They nest three deep: page, heap, and
 * one of the two for mappings. */
static __thread struct {
    unsigned depth;
    int *words[DEEPEST];
} wanted __attribute__((tls_model("initial-exec")));

/* What a lock's word holds while this thread has it. */
static int own_mark(void) { return (uintptr_t)&wanted >> 7 | 1; }

void lock(int *word)
{
    unsigned place = wanted.depth++ % DEEPEST;
    IN_ORDER();
    wanted.words[place] = word;
    IN_ORDER();
    for (unsigned spins = 0; LOAD(*word) || !__sync_bool_compare_and_swap(word, 0, own_mark());
         spins++)
        if (spins > SPINS)
            sched_yield();
}

void unlock(int *word)
{
    __atomic_store_n(word, 0, __ATOMIC_RELEASE);
    IN_ORDER();
    wanted.depth--;
}

void unlock_all(void)
{
    for (int **word = wanted.words; word < wanted.words + DEEPEST; word++)
        if (*word && LOAD(**word) == own_mark())
            __atomic_store_n(*word, 0, __ATOMIC_RELEASE);
    wanted.depth = 0;
}

void *private_memory(size_t size)
{
    int saved_errno = errno;
    void *memory = map_own_memory(size, -1);
    if (!memory)
        stop_counting(&arena->memory_refused);
    errno = saved_errno;
    return memory;
}

void storage_reset(void)
{
    leaves = private_memory(LEAVES * sizeof *leaves);
    histories.lock = 0;
}

void *new_record(struct thread *thread, enum kind kind, size_t size)
{
    struct chunk *chunk = thread->chunks[kind];
    if (!chunk || sizeof *chunk + (chunk->count + 1) * size > CHUNK_BYTES) {
        uint64_t offset = __atomic_add_fetch(&arena->chunks, 1, __ATOMIC_SEQ_CST) * CHUNK_BYTES;
        if (offset + CHUNK_BYTES > arena_bytes)
            stop_counting(&arena->full);
        if (__atomic_load_n(&stopped, __ATOMIC_SEQ_CST))
            return NULL;
        chunk = thread->chunks[kind] = (struct chunk *)((char *)arena + offset);
        chunk->kind = kind;
    }
    return chunk->records + chunk->count++ * size;
}

struct page *page_at(uint64_t address, bool create)
{
    uint64_t number = address << 16 >> 16 >> (shape.sector_shift + 6);
    struct page **place = &leaves[number >> LEAF_SHIFT],
                *leaf = __atomic_load_n(place, __ATOMIC_ACQUIRE);
    if (!leaf && create) {
        struct page *fresh = private_memory(sizeof *fresh << LEAF_SHIFT);
        if (!fresh)
            return NULL;
        if (__atomic_compare_exchange_n(place, &leaf, fresh, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            leaf = fresh;
        else
            munmap(fresh, sizeof *fresh << LEAF_SHIFT);
    }
    return leaf ? &leaf[number % (1 << LEAF_SHIFT)] : NULL;
}

struct history *add_history(struct block *block)
{
    lock(&histories.lock);
    if (histories.next == histories.end) {
        histories.next = private_memory(HISTORIES_AT_ONCE * sizeof *histories.next);
        histories.end = histories.next ? histories.next + HISTORIES_AT_ONCE : NULL;
    }
    if (!block->history && histories.next)
        RELEASE(block->history, histories.next++);
    struct history *history = block->history;
    unlock(&histories.lock);
    return history;
}
