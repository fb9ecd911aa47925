/* The counting model, as its feeds see it. docs/internals/counting-model.md has the rules.
 *
 * It needs no C library but the few functions that csrc/translated/libc.c has. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "../common/compiler.h"
#include "../exact/permits.h"
#include "ledger.h"

/* One thread's caches and TLB. */
struct core;

#pragma GCC visibility push(hidden)
/* ledger.c */
extern struct ledger *ledger;
/* Maps hwcount's file, and returns whether it could. */
bool open_ledger(int file);
/* These two are for a process that models itself. Its ledger is private, and has only threads. */
bool open_own_ledger(size_t bytes);
void clear_own_ledger(void);
/* Returns that many zeroed records in a row, or NULL if the array is full. */
void *take_records(enum ledger_table table, size_t count);
int32_t record_number(enum ledger_table table, const void *record);
/* Returns a record for the calling thread, or NULL. `parent` may be NULL. */
struct counted_thread *count_new_thread(const struct counted_thread *parent);
/* Returns the number of a new record with this line of /proc/self/maps, or NO_RECORD. */
int32_t note_code_mapping(const char *text);

/* cores.c */
/* Returns empty caches of the shape that the ledger gives, or NULL if there is no memory. The model
 * keeps `permits` up to date, and may write to them until free_cores. A line's index there is the
 * low `permit_bits` of its number. */
struct core *begin_core(struct permits *permits);
/* The caches keep their lines for a while, as those of a real core would. */
void end_core(struct core *core);
/* Gives back all the model's memory. No thread may be using it, as in the child of a fork. */
void free_cores(void);
unsigned permit_bits(void);
/* Makes the model see the core's next access to each line. */
void clear_permits(struct core *core);

/* caches.c */
/* Passes an access to one line through the model. Returns a bit for each count_kind that it adds
 * one to. `op` has READS, WRITES or both. */
uint32_t access_caches(struct core *core, uint64_t address, unsigned op);

/* Each feed has its own locks. */
void model_lock(int *word);
void model_unlock(int *word);
#pragma GCC visibility pop

/* `counts` starts at the kind `first`. */
INLINE void add_events(uint64_t *counts, unsigned first, uint32_t events)
{
    for (; events; events &= events - 1)
        counts[__builtin_ctz(events) - first]++;
}
