/* Where the model keeps its results: memory shared with hwcount, so that they outlive a crash.
 * After the header come chunks, each an array of one kind of record. Nothing that hwcount reads is
 * a pointer. hwcount/kernel/shared/arena.py has the same layouts. */
#pragma once
#include <stdint.h>

#include "../heap/table.h"

#define ARENA_VARIABLE "HWCOUNT_ARENA"
#define ARENA_MAGIC 0x31616e6572617768 /* "hwarena1" */

enum { CHUNK_BYTES = 64 << 10, SECTORS = 64, CALLERS = 3, REPEATED_LOSSES = 3 };
enum { MAP_LINE_BYTES = 504 };
enum { READS = 1, WRITES = 2 };
enum kind { THREADS, SITES, MISSES, ACTIVITY, BLOCKS, MAPS, SIGHTINGS, STACKS, SHARED_MAPS, KINDS };

struct arena {
    uint64_t magic, line_size, cache_size, cache_ways;
    uint64_t slot; /* of time, in the top 16 bits. hwcount moves it on. */
    uint64_t chunks __attribute__((aligned(128)));
    uint64_t threads, processes;
    uint64_t escapes; /* execs under the emulator */
    /* Some process stopped counting, for want of room here or of memory of its own. */
    uint64_t full, memory_refused;
};

struct chunk {
    uint64_t kind, count;
    char records[] __attribute__((aligned(64)));
};

struct thread_record {
    uint32_t thread, process, pid, tid;
};

/* One instruction in one thread. The pairs are false, then true. */
struct site {
    uint64_t ip, accesses;
    struct site *next;
    struct miss *latest[2]; /* by `repeated` */
    uint64_t thread, cold, capacity, conflict, misses[2], invalidations[2];
};

/* The sharing of one instruction at one address in one slot. `other` took the line, or lost it. */
struct miss {
    uint64_t ip, address, callers[CALLERS], misses[2], invalidations[2];
    uint32_t thread, other, era;
    uint16_t slot, cpu;
    uint8_t size, op;
    uint8_t repeated; /* the line's loser has lost it REPEATED_LOSSES times or more */
};

/* Lines of one page that one thread used about equally often, and in the same way, in one slot.
 * Bit n of `lines` is the nth line from that of `address`. */
struct activity {
    uint64_t address, lines, reads, writes;
    uint32_t ip_low, thread, era;
    uint16_t slot, cpu;
};

/* What one thread knows of one page. A sector is a line, or 64 bytes of a longer one. */
struct block {
    uint8_t states[SECTORS];
    uint64_t used[SECTORS]; /* since the line was last fetched */
    uint32_t reads[SECTORS], writes[SECTORS], ips_low[SECTORS];
    uint64_t address;
    uint32_t thread, era, active;
    uint16_t slot, cpu;
    struct history *history;
    struct page *page;
    struct block *next_on_page, *next_of_thread, *next_active;
} __attribute__((aligned(64)));

/* A line of /proc/self/maps. */
struct map_line {
    uint64_t process;
    char text[MAP_LINE_BYTES];
};

/* Such a line of a shared mapping, which lasted from one era of its process up to another. */
struct shared_mapping {
    uint64_t start, end;
    struct shared_mapping *next;
    uint64_t process;
    uint32_t since, until;
    char text[MAP_LINE_BYTES];
};

struct sighting {
    uint32_t process, slot;
    struct heap_block block;
};

struct allocation_stack {
    uint32_t process, origin;
    struct heap_snapshot snapshot;
};
