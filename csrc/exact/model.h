/* A private cache for each thread, kept coherent by invalidation. The documentation of the exact
 * source has the rules. A feed, which is csrc/compiled or csrc/emulated, gives the model each
 * access.
 *
 * A thread alone writes the counts in its thread pages. A line's state changes under its page's
 * lock, except that its own thread may swap it between SHARED and EVICTED_SHARED at any time. So
 * others change those two states by compare-and-swap. A hit needs no lock: one that races with an
 * invalidation simply counts as the earlier of the two. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "../common/compiler.h"
#include "../common/heap_table.h"
#include "arena.h"

enum { SITE_BUCKETS = 1024, TLB_ENTRIES = 4096, MISS_BUCKETS = 8192 };
enum {
    SECTORS_SHIFT = 6,    /* the logarithm of SECTORS */
    MAX_SECTOR_SHIFT = 6, /* a mask has a bit for each byte of a sector */
    MAX_SECTORS_PER_LINE = 4,
};
enum { FALSE_SHARING, TRUE_SHARING }; /* the indices of `misses` and `invalidations` */

/* The state of a line in one thread. It is 0 if the thread has never used the line. */
enum {
    FAST_READ = 1,  /* a read changes nothing, so it may take the fast path */
    FAST_WRITE = 2, /* nor does a write */
    HELD = 4,
    EXCLUSIVE = 8,
    WATCHED = 16, /* others have lost it, and must learn which bytes are written */
    PENDING = 32, /* its miss counts as false, unless the thread goes on to use a stale byte */
    LOST = 64,    /* to another thread's write */
    EVICTED = 128,
    SHARED = HELD | FAST_READ,
    /* It was evicted while shared, and no thread has had it exclusively since. */
    EVICTED_SHARED = EVICTED | WATCHED,
};

/* The records that count a miss as false for now. */
struct pending_miss {
    struct site *site;
    struct miss *miss;
};

/* The rest of a thread page. It is made only if the page is contended, or a cache is modelled. */
struct history {
    uint64_t stale[SECTORS]; /* the bytes that others have written since the line was lost */
    /* The bytes that this thread has written, and has already marked as stale in the others. */
    uint64_t published_writes[SECTORS];
    struct pending_miss pending[SECTORS];
    int32_t lost_to[SECTORS];                   /* the thread whose write took the line */
    uint32_t ways[SECTORS], lru_nodes[SECTORS]; /* the line's places in the caches of cache.c */
    uint8_t losses[SECTORS]; /* up to REPEATED_LOSSES. They outlast a free, as addresses do. */
};

/* One page of the program's memory, with a list of what each thread knows of it. */
struct page {
    int lock;
    struct thread_page *thread_pages;
};

struct thread {
    struct site *sites[SITE_BUCKETS]; /* each bucket has its latest site first */
    /* The pages that it used last. A tag combines the page's address with the slot. */
    uint64_t tlb_tags[TLB_ENTRIES];
    struct thread_page *tlb_pages[TLB_ENTRIES];

    /* thread_end zeroes from here up to `misses`. */
    uint64_t slot;  /* shifted, as in the arena */
    int32_t number; /* from 1 */
    int32_t cpu;
    bool busy;           /* it is inside the model, which a signal handler must then keep out of */
    uint64_t caller;     /* if the feed knows who called the library that is running */
    uintptr_t stack_top; /* if frame pointers lead to the callers */
    uintptr_t stack_bottom;
    struct thread_page *pages, *active_pages;
    struct cache *cache;
    struct heap_block last_heap_block;
    uint32_t miss_count;     /* the records made in this slot */
    uint32_t misses_thinned; /* those that found no record of their own, once there were many */
    struct miss discarded;   /* takes the counts that the arena has no room for */
    struct miss *misses[MISS_BUCKETS];

    /* What follows passes to the next thread that is given this structure. */
    struct chunk *chunks[KIND_COUNT];
    struct thread_page *spare_pages;
    struct thread *next_spare;
};

/* What follows from the line size and the cache that were asked for. */
struct shape {
    unsigned sector_shift, line_shift, sectors_per_line;
    bool has_cache;
    uint64_t tag_mark; /* spoils the TLB's tags for the fast path, if lines are too short for it */
};

/* The part of an access that lies within one line. */
struct access {
    struct thread *thread;
    struct site *site;
    struct thread_page *own;
    uint64_t address;
    unsigned size, op;
    unsigned first;                       /* the line's first sector */
    uint64_t masks[MAX_SECTORS_PER_LINE]; /* the bytes that it uses in each of the line's sectors */
};

#pragma GCC visibility push(hidden)
extern struct arena *arena;
extern uint64_t arena_bytes;
extern struct shape shape;
extern int32_t process_number;
extern bool stopped; /* memory ran out, and the program runs on uncounted */
/* It is never NULL. Until the thread begins, and after it ends, its number is 0. */
extern THREAD_LOCAL struct thread *this_thread;

/* threads.c */
extern bool follows_frames;
/* Returns false unless hwcount is running the program. */
bool model_start(void);
/* Returns NULL if memory has run out. */
struct thread *thread_begin(uintptr_t stack_top);
void thread_end(struct thread *thread);
/* Returns this thread, which it begins if need be, or NULL if accesses are not being counted. */
struct thread *counted_thread(void);
/* Call it if the access that a signal may have interrupted will not be resumed. */
void abandon_access(void);

/* storage.c. When memory runs out, these return NULL and stop the counting. */
void *private_memory(size_t size); /* zeroed */
void *new_record(struct thread *thread, enum record_kind kind, size_t size);
struct page *page_at(uint64_t address, bool create);
struct history *add_history(struct thread_page *thread_page);
void storage_reset(void);

/* locks.c */
void model_lock(int *word);
void model_unlock(int *word); /* the latest that was taken */
void model_unlock_all(void);

/* access.c */
void access_slowly(uint64_t ip, uint64_t address, uint64_t size, unsigned op);
void end_slot(struct thread *thread);

/* coherence.c */
/* Gives the access's thread the line, and counts any miss or invalidation that this takes. */
void acquire_line(const struct access *access, bool in_full_cache);
void evict_line(struct thread_page *own, unsigned first);
void model_forget(uint64_t address, uint64_t size);

/* misses.c */
struct miss *miss_record(const struct access *access, int32_t other, bool repeated);

/* cache.c */
/* Returns false if memory has run out. */
bool cache_prepare(const struct access *access);
/* Returns whether a fully associative cache of the same size had the line. */
bool cache_use(const struct access *access, bool held);
void cache_hit(struct thread *thread, struct thread_page *own, unsigned index);
void cache_free(struct thread *thread);

/* messages.c */
void model_message(enum heap_message message, uint64_t address, uint64_t size);
/* Call it after these addresses were mapped or unmapped. `shared` is for a new shared mapping. */
void model_remapped(uint64_t address, uint64_t size, bool shared);
void look_for_shared_memory(void);

/* maps_file.c. From opening to closing, errno is not the program's. */
struct maps_file {
    long file, at, size;
    int saved_errno;
    char buffer[8192];
};
struct mapping {
    uint64_t start, end;
    bool shared;
    char text[MAP_LINE_BYTES];
};
bool maps_open(struct maps_file *maps);
bool maps_next(struct maps_file *maps, struct mapping *mapping);
void maps_close(struct maps_file *maps);

/* shared_memory.c */
extern uint32_t era;
/* `new_mapping` is the address of a mapping that has just been made, or 0. */
void review_shared_memory(struct thread *thread, uint64_t new_mapping);
void review_once_in_slot(struct thread *thread);
bool is_known_as_shared(uint64_t address, uint64_t size);
void shared_memory_reset(void);

/* address_context.c */
enum code_owner { PROGRAM_CODE, LIBRARY_CODE, HEAP_LIBRARY_CODE };
/* Records the mapping that holds the address, if it is new, and returns whose it is. */
enum code_owner note_mapping(struct thread *thread, uint64_t address);
void forget_mappings(uint64_t address, uint64_t size);
bool on_own_stack(struct thread *thread, uintptr_t frame);
void set_heap_table(uint64_t table);
void note_heap_block(struct thread *thread, uint64_t address);
void address_context_reset(void);
#pragma GCC visibility pop

INLINE unsigned model_page_shift(void) { return shape.sector_shift + SECTORS_SHIFT; }

INLINE size_t tlb_entry(uint64_t address) { return (address >> model_page_shift()) % TLB_ENTRIES; }

INLINE unsigned sector_in_page(uint64_t address)
{
    return (address >> shape.sector_shift) % SECTORS;
}

/* Returns the index of the first sector of the line that has this sector. */
INLINE unsigned first_sector_of_line(unsigned index) { return index & -shape.sectors_per_line; }

/* Returns the mask of `count` bytes from `offset` in a sector. `count` is from 1 to 64. */
INLINE uint64_t byte_mask(unsigned offset, unsigned count)
{
    return ~UINT64_C(0) >> (64 - count) << offset;
}

INLINE int16_t slot_number(const struct thread *thread) { return thread->slot >> SLOT_SHIFT; }

/* Returns the bit of a line's state that lets this kind of access take the fast path. */
INLINE unsigned fast_bit(unsigned op) { return op & WRITES ? FAST_WRITE : FAST_READ; }

/* Returns NULL if memory has run out. */
INLINE struct history *history_of(struct thread_page *thread_page)
{
    return LOAD_ACQUIRE(thread_page->history) ?: add_history(thread_page);
}

/* Calls to the compiled feed lie at least 8 bytes apart; the emulator's instructions do not. */
#ifndef SITE_SHIFT
#define SITE_SHIFT 3
#endif

INLINE struct site **site_bucket(struct thread *thread, uint64_t ip)
{
    return &thread->sites[(ip >> SITE_SHIFT) % SITE_BUCKETS];
}

/* This is not one atomic step, which would cost more than the rest of a hit. Only a free can come
 * between, and then at worst the freed bytes count as used until the line is next fetched. */
INLINE void mark_used(struct thread_page *own, size_t index, uint64_t mask)
{
    STORE(own->used[index], LOAD(own->used[index]) | mask);
}

/* The fast path, which counts a hit of the calling thread and leaves all else to access_slowly.
 * `size` is a power of two up to 32.
 *
 * It assumes sectors of 64 bytes, so that its shifts are constants. One comparison of the tag shows
 * that the page is known, the slot unchanged, the lines long enough and the access aligned. */
INLINE void access_quickly(uint64_t ip, uint64_t address, uint64_t size, unsigned op)
{
    enum { SECTOR_BYTES = 1 << MAX_SECTOR_SHIFT, PAGE_BYTES = SECTORS * SECTOR_BYTES };
    struct thread *thread = this_thread;
    struct site *site = *site_bucket(thread, ip);
    size_t entry = address / PAGE_BYTES % TLB_ENTRIES;
    size_t index = address / SECTOR_BYTES % SECTORS;
    uint64_t page_bits = ~(uint64_t)(PAGE_BYTES - 1), misalignment_bits = size - 1;
    uint64_t tag = (address & (page_bits | misalignment_bits)) ^ LOAD(arena->slot);
    if (UNLIKELY(site->ip != ip) || UNLIKELY(thread->tlb_tags[entry] != tag))
        return access_slowly(ip, address, size, op);
    struct thread_page *own = thread->tlb_pages[entry];
    if (UNLIKELY(!(LOAD(own->states[index]) & fast_bit(op))))
        return access_slowly(ip, address, size, op);

    site->accesses++;
    mark_used(own, index, ((UINT64_C(1) << size) - 1) << (address % SECTOR_BYTES));
    uint32_t *counts = op & WRITES ? own->writes : own->reads;
    counts[index]++;
    own->ips_low[index] = ip;
    if (UNLIKELY(shape.has_cache))
        cache_hit(thread, own, index);
}
