/* Counting each run of a block. */
#include "emulated_counts.h"

enum { BLOCKS_BETWEEN_CLEARINGS = 4096 }; /* see grant_permits */
/* Most blocks add only to the kinds before this one. */
enum { COMMON_KINDS = COUNT_FP_INSTRUCTIONS + 1 };

INLINE const struct instruction *last_of(const struct block *block)
{
    return &block->instructions[block->count - 1];
}

/* Two kinds at a time. The compiler would not risk that by itself, since the two could overlap. */
INLINE void add_totals(uint64_t *counts, const uint64_t *totals, size_t kinds)
{
    typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
    _Static_assert(COMMON_KINDS % 2 == 0 && MIX_KINDS % 2 == 0, "they make whole pairs");
#pragma GCC unroll 8
    for (size_t kind = 0; kind < kinds; kind += 2)
        *(pair *)(counts + kind) += *(const pair *)(totals + kind);
}

INLINE void count_run(const struct block *block, size_t kinds)
{
    struct thread *thread = calling_thread();
    if (UNLIKELY(!thread || !thread->counts))
        return;
    if (block->ip == thread->telling_ip) {
        const struct instruction *before = last_of(thread->latest_block);
        /* QEMU runs a string instruction as a block of its own for each further element. */
        if (UNLIKELY(before->decoded.traits & DECODED_STRING)) {
            thread->is_repeating = true;
            return;
        }
        count_events(thread, before, 1 << COUNT_BRANCHES_NOT_TAKEN);
    }
    thread->telling_ip = block->telling_ip;
    thread->latest_block = block;
    add_totals(thread->counts, block->totals, kinds);
    if (UNLIKELY(ledger->keeps_places))
        add_run_to_places(thread, block);
    if (UNLIKELY(!thread->blocks_until_clearing--)) {
        thread->blocks_until_clearing = BLOCKS_BETWEEN_CLEARINGS;
        if (thread->core)
            clear_permits(thread->core);
    }
}

static void on_common_block(UNUSED unsigned cpu, void *block) { count_run(block, COMMON_KINDS); }

static void on_any_block(UNUSED unsigned cpu, void *block) { count_run(block, MIX_KINDS); }

void watch_runs(void *qemu_block, struct block *block)
{
    on_run *callback = on_common_block;
    for (size_t kind = COMMON_KINDS; kind < MIX_KINDS; kind++)
        if (block->totals[kind])
            callback = on_any_block;
    qemu_plugin_register_vcpu_tb_exec_cb(qemu_block, callback, NO_REGISTERS, block);
}
