/* A private cache for each thread, kept coherent by invalidation. docs/exact.md has the rules.
 *
 * A thread alone writes its blocks' counts. A line's state changes under its page's lock, except
 * that its own thread may swap it between SHARED and QUIET at any time, so others change those two
 * by compare-and-swap. A hit needs no lock: one that races with an invalidation is simply the
 * earlier. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "arena.h"

#define EXPORT __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define RELEASE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define IN_ORDER() __atomic_signal_fence(__ATOMIC_SEQ_CST) /* as a signal handler sees it */
#define TAKE_NEXT(counter) __atomic_fetch_add(&(counter), 1, __ATOMIC_RELAXED)

enum { SITE_BUCKETS = 1024, TLB_ENTRIES = 4096, MISS_BUCKETS = 8192, SLOT_SHIFT = 48 };

/* A state of 0 is a line never touched. */
enum {
    FREE_READ = 1, /* these two let the quick path through */
    FREE_WRITE = 2,
    HELD = 4,
    EXCLUSIVE = 8,
    WATCHED = 16, /* others lost it, and must be told which bytes are written */
    PENDING = 32, /* its miss counts as false, unless a stale byte is used yet */
    LOST = 64,
    EVICTED = 128,
    SHARED = HELD | FREE_READ,
    QUIET = EVICTED | WATCHED, /* and nobody has had it to themselves since */
};

/* Only for pages that have been fought over, or when a cache is modelled. */
struct history {
    uint64_t stale[SECTORS]; /* written by others since it was lost */
    uint64_t told[SECTORS];  /* written by this thread, and already stale in the others */
    struct pending {
        struct site *site;
        struct miss *miss;
    } pending[SECTORS];
    uint32_t takers[SECTORS], ways[SECTORS], lru_nodes[SECTORS];
    uint8_t losses[SECTORS]; /* up to REPEATED_LOSSES. They outlast a free, as addresses do. */
};

struct page {
    int lock;
    struct block *blocks;
};

struct thread {
    struct site *sites[SITE_BUCKETS];
    uint64_t tlb_tags[TLB_ENTRIES];
    struct block *tlb_blocks[TLB_ENTRIES];
    uint64_t slot;
    uint32_t number, cpu;
    bool busy;           /* a signal handler must not come in on top */
    uint64_t caller;     /* if the feed knows who called the library that is running */
    uintptr_t stack_top; /* if frame pointers lead to the callers */
    uintptr_t stack_bottom;
    struct block *blocks, *active;
    struct cache *cache;
    struct heap_block last_seen;
    uint32_t miss_count, unrecorded;
    struct miss unkept; /* takes the counts that the arena has no room for */
    struct miss *misses[MISS_BUCKETS];
    /* What follows passes to the next thread that is given this structure. */
    struct chunk *chunks[KINDS];
    struct block *spare_blocks;
    struct thread *next_spare;
};

struct shape {
    unsigned sector_shift, line_shift, sectors_per_line;
    bool has_cache;
    uint64_t tag_mark; /* keeps the quick path out when lines are short */
};

#pragma GCC visibility push(hidden)
extern struct arena *arena;
extern struct shape shape;
extern uint64_t arena_bytes;
extern uint32_t process;
extern bool stopped; /* memory ran out, and the program runs on uncounted */
extern __thread struct thread *self __attribute__((tls_model("initial-exec")));

/* threads.c */
bool model_start(void); /* false unless hwcount is running the program */
struct thread *thread_begin(uintptr_t stack_top); /* null if memory has run out */
void thread_end(struct thread *thread);
struct thread *current_thread(void); /* null if accesses are not being counted */
void abandon_access(void); /* the one that a signal interrupted, if any, will not be resumed */
extern bool follows_frames;

/* storage.c. When memory runs out, these return null and stop the counting. */
void *private_memory(size_t size); /* zeroed */
void *new_record(struct thread *thread, enum kind kind, size_t size);
struct page *page_at(uint64_t address, bool create);
struct history *add_history(struct block *block);
void storage_reset(void);
void lock(int *word);
void unlock(int *word); /* the latest that was taken */
void unlock_all(void);

/* access.c */
void access_slowly(uint64_t ip, uint64_t address, uint64_t size, unsigned op);
void end_slot(struct thread *thread);

/* coherence.c. An access here lies within one line. */
struct access {
    struct thread *thread;
    struct site *site;
    struct block *block;
    uint64_t address;
    unsigned size, op, first; /* `first` is the line's first sector */
    uint64_t masks[4];
};
void cohere(const struct access *access, bool in_full_cache);
void evict(struct block *block, unsigned first);
void model_forget(uint64_t address, uint64_t size);

/* misses.c */
struct miss *miss_record(const struct access *access, uint32_t other, bool repeated);

/* cache.c */
bool cache_prepare(const struct access *access); /* false if memory has run out */
/* Returns whether a fully associative cache of the same size had the line. */
bool cache_use(const struct access *access, bool held);
void cache_hit(struct thread *thread, struct block *block, unsigned index);
void cache_free(struct thread *thread);

/* messages.c */
void model_message(enum heap_message message, uint64_t address, uint64_t size);
/* After a call that mapped or unmapped these addresses. `shared` is for a new shared mapping. */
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
void review_shared_memory(struct thread *thread, uint64_t made); /* 0 if no mapping is just made */
void review_once_in_slot(struct thread *thread);
bool is_known_as_shared(uint64_t address, uint64_t size);
void shared_memory_reset(void);

/* surroundings.c */
void set_heap_table(uint64_t table);
enum code { OWN_CODE, LIBRARY_CODE, HEAP_LIBRARY_CODE };
enum code note_mapping(struct thread *thread, uint64_t address);
bool on_own_stack(struct thread *thread, uintptr_t frame);
void note_heap_block(struct thread *thread, uint64_t address);
void forget_mappings(uint64_t address, uint64_t size);
void surroundings_reset(void);
#pragma GCC visibility pop

INLINE size_t tlb_entry(uint64_t address)
{
    return (address >> (shape.sector_shift + 6)) % TLB_ENTRIES;
}

/* Null if memory has run out. */
INLINE struct history *history_of(struct block *block)
{
    return ACQUIRE(block->history) ?: add_history(block);
}

/* Calls to the compiled feed lie at least 8 bytes apart; the emulator's instructions do not. */
#ifndef SITE_SHIFT
#define SITE_SHIFT 3
#endif

INLINE struct site **site_bucket(struct thread *thread, uint64_t ip)
{
    return &thread->sites[(ip >> SITE_SHIFT) % SITE_BUCKETS];
}

/* Not one atomic step, which would cost more than the rest of a hit. Only a free can come between,
 * and then at worst the freed bytes count as used until the line is next fetched. */
INLINE void mark_used(struct block *block, size_t index, uint64_t mask)
{
    STORE(block->used[index], LOAD(block->used[index]) | mask);
}

/* For the calling thread. `size` is a power of two up to 32. One comparison of the tag shows that
 * the page is known, the slot unchanged, the lines long enough and the access aligned. */
INLINE void access_quickly(uint64_t ip, uint64_t address, uint64_t size, unsigned op)
{
    struct thread *thread = self;
    struct site *site = *site_bucket(thread, ip);
    size_t entry = (address >> 12) % TLB_ENTRIES, index = address >> 6 & 63;
    uint64_t tag = (address & (~UINT64_C(4095) | (size - 1))) ^ LOAD(arena->slot);
    if (!LIKELY(site->ip == ip) || !LIKELY(thread->tlb_tags[entry] == tag))
        return access_slowly(ip, address, size, op);
    struct block *block = thread->tlb_blocks[entry];
    if (!LIKELY(LOAD(block->states[index]) & (op & WRITES ? FREE_WRITE : FREE_READ)))
        return access_slowly(ip, address, size, op);
    site->accesses++;
    mark_used(block, index, ((UINT64_C(1) << size) - 1) << (address & 63));
    (op & WRITES ? block->writes : block->reads)[index]++;
    block->ips_low[index] = ip;
    if (!LIKELY(!shape.has_cache))
        cache_hit(thread, block, index);
}
