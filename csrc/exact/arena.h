/* Where the model keeps its results: memory shared with hwcount, so that they outlive a crash.
 *
 * The arena is a sequence of chunks. The first holds `struct arena`, and each of the others an
 * array of one kind of record. hwcount/kernel/shared/arena.py takes these layouts from cffi, and
 * skips the pointers, which mean something only inside the program.
 *
 * A slot is a stretch of time. An era is a stretch in which a process's shared mappings do not
 * change: see shared_memory.c. */
#pragma once
#include <stdint.h>

#include "../common/compiler.h"
#include "../common/heap_records.h"
#include "../common/map_line.h"
#include "permits.h"

/* The environment variable that holds the arena's path. */
#define ARENA_VARIABLE "HWCOUNT_ARENA"
/* "hwarena1" */
#define ARENA_MAGIC 0x31616e6572617768

enum {
    CHUNK_BYTES = 64 << 10,
    SLOT_SHIFT = 48,
    /* A sector is a line, or 64 bytes of a longer line. A page, to the model, is this many. */
    SECTORS = 64,
    MAX_CALLERS = 3,
    SAMPLED_STACK_BYTES = 4032,
    /* From this many losses of a line by one thread, the line's sharing counts as repeated. */
    REPEATED_LOSSES = 3,
};

enum record_kind {
    KIND_THREAD,
    KIND_SITE,
    KIND_MISS,
    KIND_ACTIVITY,
    KIND_THREAD_PAGE,
    KIND_MAP_LINE,
    KIND_HEAP_OBSERVATION,
    KIND_ALLOCATION_STACK,
    KIND_SHARED_MAPPING,
    KIND_SAMPLED_STACK,
    KIND_COUNT
};

struct arena {
    /* hwcount writes these. */
    uint64_t magic, line_size, cache_size, cache_ways;
    uint64_t slot; /* the current one's number, shifted left by SLOT_SHIFT */

    /* The program writes these. Every slow access reads `slot`, so they keep off its line. */
    uint64_t chunks ALIGNED(128);
    uint64_t threads, processes, sampled_stacks;
    uint64_t escapes; /* execs that the feed could not follow */
    /* Some process stopped counting, for want of room here or of memory of its own. */
    uint64_t full, memory_refused;
};

struct chunk {
    uint64_t kind, count;
    char records[] ALIGNED(64);
};

/* `thread` and `process` are the model's own numbers, which the other records use. */
struct thread_record {
    int32_t thread, process, pid, tid;
    char name[16];
};

/* The totals of one instruction in one thread. `misses` and `invalidations` count false sharing at
 * index 0 and true sharing at index 1. */
struct site {
    uint64_t ip;
    int64_t accesses;
    /* `accesses` includes the next `credit` hits in advance. They began as `period`. */
    uint32_t credit, period;
    struct site *next;      /* in its bucket */
    struct miss *latest[2]; /* by `repeated` */
    int64_t thread, cold, capacity, conflict, misses[2], invalidations[2];
};

/* The sharing of one instruction at one address in one slot. The pairs are as in a site. `callers`
 * stand in if it has no sampled stack. */
struct miss {
    uint64_t ip, address, callers[MAX_CALLERS];
    int64_t misses[2], invalidations[2];
    int32_t thread;
    int32_t other; /* the thread that took the line, or lost it */
    uint32_t era;
    uint32_t stack; /* the number of a struct sampled_stack, or 0 */
    int16_t slot, cpu;
    uint8_t size, op;
    uint8_t repeated; /* the line's loser has lost it REPEATED_LOSSES times or more */
};

/* Lines of one page that one thread used about equally often, and in the same way, in one slot. */
struct activity {
    uint64_t address;
    uint64_t lines; /* bit n stands for the nth line from that of `address` */
    int64_t reads, writes;
    uint32_t ip_low; /* the low half of the address of an instruction that used them */
    int32_t thread;
    uint32_t era;
    int16_t slot, cpu;
};

/* How one thread has used one sector. */
struct sector_use {
    /* A mask of the bytes used since the line was last fetched, by accesses without a permit. */
    uint64_t bytes;
    uint32_t reads, writes, ip_low; /* in this slot */
    uint16_t settling_hits;         /* the accesses since one changed anything */
    uint8_t had_permit;             /* since the line was fetched, so `bytes` may lack some */
    uint8_t offset;                 /* in the sector, of the access that `ip_low` made */
};

/* What one thread knows of one page. It is in the arena so that hwcount can still get the activity
 * of the slot in which the program ended. */
struct thread_page {
    uint8_t states[SECTORS] ALIGNED(64);
    uint64_t address;
    int32_t thread;
    uint32_t era;
    uint32_t active; /* whether it has counts that are not yet in a struct activity */
    int16_t slot, cpu;
    struct thread *owner;
    struct history *history;
    struct page *page;
    struct thread_page *next_on_page, *next_of_thread, *next_active;
    struct sector_use uses[SECTORS];
};

/* A line of /proc/self/maps. */
struct map_line {
    int64_t process;
    char text[MAP_LINE_BYTES];
};

/* Such a line of a shared mapping, which lasted from one era of its process up to another. */
struct shared_mapping {
    uint64_t start, end;
    struct shared_mapping *next;
    int64_t process;
    uint32_t since, until;
    char text[MAP_LINE_BYTES];
};

/* A heap block that was live in that slot. */
struct heap_observation {
    int32_t process, slot;
    struct heap_block block;
};

/* A stack from which heap blocks of that origin were allocated. */
struct allocation_stack {
    int32_t process, origin;
    struct heap_snapshot snapshot;
};

/* The stack at one sharing miss, which stands for those that follow in the same context. */
struct sampled_stack {
    int32_t process;
    uint32_t number;
    uint64_t pc, sp, fp, size;
    unsigned char stack[SAMPLED_STACK_BYTES];
};
