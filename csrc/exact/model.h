/* A private cache for each thread, kept coherent by invalidation. The documentation of the exact
 * source has the rules. A feed gives the model each access that has no permit: see permits.h.
 *
 * A thread alone writes the counts in its thread pages. A line's state changes under its page's
 * lock. A hit needs no lock: one that races with an invalidation simply counts as the earlier of
 * the two. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "../common/compiler.h"
#include "../common/heap_table.h"
#include "../common/maps_file.h"
#include "../common/sampling_period.h"
#include "arena.h"
#include "permits.h"

enum { SITE_BUCKETS = 1024, TLB_ENTRIES = 4096, MISS_BUCKETS = 8192 };
enum {
    SECTORS_SHIFT = 6,    /* the logarithm of SECTORS */
    MAX_SECTOR_SHIFT = 6, /* a mask has a bit for each byte of a sector */
    MAX_SECTORS_PER_LINE = 4,
};
/* A thread's use of a contended line counts as known once so many of its accesses in a row have
 * changed nothing. The class of the line's next miss or invalidation is then an estimate. The first
 * number is for a line that has been invalidated only once, as when one thread fills it for
 * another. The second keeps later estimates too rare to make a finding. */
enum { HITS_TO_SETTLE_HANDED_OVER = 32, HITS_TO_SETTLE_FOUGHT_OVER = 1 << 14 };
enum { FALSE_SHARING, TRUE_SHARING }; /* the indices of `misses` and `invalidations` */

/* The state of a line in one thread. It is 0 if the thread has never used the line. */
enum {
    FAST_READ = 1,  /* a read changes no state */
    FAST_WRITE = 2, /* nor does a write */
    HELD = 4,
    EXCLUSIVE = 8,
    WATCHED = 16,  /* others have lost it, and must learn which bytes are written */
    PENDING = 32,  /* its miss counts as false, unless the thread goes on to use a stale byte */
    LOST = 64,     /* to another thread's write */
    EVICTED = 128, /* from its cache, before another thread's write */
};

/* Without a modelled cache, nothing is ever evicted. */
enum cache_outcome { IN_CACHE, CONFLICT_MISS, CAPACITY_MISS };

/* The records that count a miss or an invalidation as false for now. */
struct pending {
    struct site *site;
    struct miss *miss;
};

/* The places that a line last had in its thread's two caches. */
struct cache_hints {
    uint32_t in_set, in_full_cache;
};

/* The rest of a thread page. It is made only if the page is contended, or a cache is modelled. */
struct history {
    uint64_t stale[SECTORS]; /* the bytes that others have written since the line was lost */
    /* The bytes that this thread has written, and has already marked as stale in the others. */
    uint64_t published_writes[SECTORS];
    struct pending pending_misses[SECTORS];
    /* The write that took the line, if this thread may have used its bytes unseen. */
    struct pending pending_invalidations[SECTORS];
    int32_t lost_to[SECTORS]; /* the thread whose write took the line */
    struct cache_hints cache_hints[SECTORS];
    uint8_t losses[SECTORS]; /* up to REPEATED_LOSSES. They outlast a free, as addresses do. */
};

/* One page of the program's memory, with a list of what each thread knows of it. */
struct page {
    int lock;
    struct thread_page *thread_pages;
    /* A bit for the first sector of each line that has been invalidated once, and twice. */
    uint64_t contended, fought_over;
};

/* The program's registers at an access. */
struct call_frame {
    uint64_t pc, sp, fp;
};

/* The misses of one instruction that probably have the same callers. See callers.c. */
struct call_context {
    uint32_t key, stack, countdown, misses;
};

enum { CALL_CONTEXTS = 512 };

struct thread {
    struct permits *permits;
    struct site *sites[SITE_BUCKETS];     /* for csrc/callbacks; each bucket has its latest first */
    struct thread_page *tlb[TLB_ENTRIES]; /* the pages that it used last */

    /* thread_end zeroes from here up to `misses`. */
    uint64_t slot;  /* shifted, as in the arena */
    int32_t number; /* from 1 */
    int32_t cpu;
    bool busy;       /* it is inside the model, which a signal handler must then keep out of */
    uint64_t caller; /* a return address, if the feed knows who called the running library */
    struct call_frame frame; /* if the feed knows it; or else the model's own frames lead there */
    uintptr_t stack_top;     /* if the callers can be found on the stack */
    uintptr_t stack_bottom;
    struct thread_page *pages, *active_pages;
    struct cache *cache;
    struct heap_block last_heap_block;
    uint32_t miss_count;     /* the records made in this slot */
    uint32_t misses_thinned; /* those that found no record of their own, once there were many */
    struct thread_record *record;
    struct call_context contexts[CALL_CONTEXTS];
    struct miss discarded; /* takes the counts that the arena has no room for */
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
    bool is_usual; /* see usual_shape */
    uint64_t set_count;
    /* The top bits of a line's number times the multiplier are its index in a table of permits. */
    unsigned permit_shift;
    uint64_t permit_multiplier;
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

/* threads.c */
/* Maps the arena from that file, and returns whether it could. */
bool model_open(int file);
/* Call it after model_open, and in the child of a fork. */
void model_begin_process(void);
/* Returns NULL if memory has run out. The caller must set the thread's `permits`, unless the
 * structure has been used before and still has them. thread_end leaves them empty. */
struct thread *thread_begin(uintptr_t stack_top);
void thread_end(struct thread *thread);
/* Call it for a thread that is ending, with an address in the part of its stack that is in use. */
void forget_stack(uintptr_t in_use, uintptr_t top);

/* storage.c. When memory runs out, these return NULL and stop the counting. */
void *private_memory(size_t size); /* zeroed */
void give_up_memory(void);         /* which ends the counting in this process */
void *new_record(struct thread *thread, enum record_kind kind, size_t size);
/* Pages are made in aligned groups, with this many bits for a page's place in its group. */
enum { LEAF_SHIFT = 18 };
struct page *page_at(uint64_t address, bool create);
struct history *add_history(struct thread_page *thread_page);
void storage_reset(void);

/* Each feed has its own locks. */
void model_lock(int *word);
void model_unlock(int *word); /* the latest that was taken */

/* access.c */
/* Returns NULL if memory has run out. */
struct site *new_site(struct thread *thread, uint64_t ip);
/* Counts the misses of an access, but not the access itself in its site. In the activity of its
 * lines it stands for `weight` accesses, since feeds report only a sample of those with a permit.
 */
void model_access(struct thread *thread, struct site *site, uint64_t address, uint64_t size,
                  unsigned op, uint32_t weight);
void change_slot(struct thread *thread);
void end_slot(struct thread *thread);

/* coherence.c */
/* Gives the access's thread the line, and counts any miss or invalidation that this takes. */
void acquire_line(const struct access *access, enum cache_outcome outcome);
void model_forget(uint64_t address, uint64_t size);

/* callers.c */
struct callers {
    uint64_t nearest[MAX_CALLERS]; /* each is one byte before a return address, or 0 */
    uint32_t stack;                /* the number of a struct sampled_stack, or 0 */
};
/* Call it for each sharing miss and invalidation. */
struct callers find_callers(struct thread *thread, uint64_t ip);

/* misses.c */
struct miss *miss_record(const struct access *access, int32_t other, bool repeated);

/* messages.c. Their `thread` may be one that has not begun, whose number is 0. */
void model_message(struct thread *thread, enum heap_message message, uint64_t address,
                   uint64_t size);
/* Call it after these addresses were mapped or unmapped. `shared` is for a new shared mapping. */
void model_remapped(struct thread *thread, uint64_t address, uint64_t size, bool shared);
void look_for_shared_memory(struct thread *thread);
/* For feeds that see system calls. These take a call's number and its first four arguments. */
void model_before_syscall(struct thread *thread, long number, const uint64_t *arguments);
void model_after_syscall(struct thread *thread, long number, const uint64_t *arguments,
                         long result);

/* shared_memory.c */
extern uint32_t era;
/* `new_mapping` is the address of a mapping that has just been made, or 0. */
void review_shared_memory(struct thread *thread, uint64_t new_mapping);
void review_once_in_slot(struct thread *thread);
bool is_known_as_shared(uint64_t address, uint64_t size);
void shared_memory_reset(void);

/* address_context.c */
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

/* Returns the bit of a line's state that shows that this kind of access changes no state. */
INLINE unsigned fast_bit(unsigned op) { return op & WRITES ? FAST_WRITE : FAST_READ; }

/* Call it when the sector's line is fetched. */
INLINE void begin_use(struct sector_use *use)
{
    STORE(use->bytes, 0);
    STORE(use->had_permit, 0);
}

INLINE void count_miss_after_eviction(struct site *site, enum cache_outcome outcome)
{
    if (outcome == CAPACITY_MISS)
        site->capacity++;
    else
        site->conflict++;
}

/* Returns NULL if memory has run out. */
INLINE struct history *history_of(struct thread_page *thread_page)
{
    return LOAD_ACQUIRE(thread_page->history) ?: add_history(thread_page);
}

/* Call it before model_access, and now and then while a thread has only hits. */
INLINE void follow_slot(struct thread *thread)
{
    if (UNLIKELY(thread->slot != LOAD(arena->slot)))
        change_slot(thread);
}

INLINE size_t permit_index(uint64_t address)
{
    return (address >> PERMIT_SHIFT) * shape.permit_multiplier >> shape.permit_shift;
}

INLINE uint64_t *permit_table(struct permits *permits, unsigned op)
{
    return op & WRITES ? permits->writes : permits->reads;
}

INLINE uint64_t *permit_entry(struct permits *permits, uint64_t address, unsigned op)
{
    return &permit_table(permits, op)[permit_index(address)];
}

/* `size` is at most PERMIT_BYTES. */
INLINE bool is_permitted(struct permits *permits, uint64_t address, uint64_t size, unsigned op)
{
    return LOAD(*permit_entry(permits, address, op)) + address <= PERMIT_BYTES - size;
}

/* Any thread may do this. If the owner replaces the entry meanwhile, it only loses that permit. */
INLINE void revoke_entry(uint64_t *entry, uint64_t sector_start)
{
    if (LOAD(*entry) == -sector_start)
        STORE(*entry, 0);
}

INLINE void revoke_permit(struct permits *permits, uint64_t sector_start, unsigned op)
{
    revoke_entry(permit_entry(permits, sector_start, op), sector_start);
}

INLINE void revoke_line(struct permits *permits, uint64_t line_start, unsigned sector_count)
{
    for (unsigned part = 0; part < sector_count; part++) {
        uint64_t start = line_start + part * PERMIT_BYTES;
        size_t index = permit_index(start);
        revoke_entry(&permits->reads[index], start);
        revoke_entry(&permits->writes[index], start);
    }
}

INLINE uint64_t sector_address(const struct thread_page *thread_page, unsigned index)
{
    return thread_page->address + ((uint64_t)index << shape.sector_shift);
}
