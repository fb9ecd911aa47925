/* Giving the counting model the accesses that have no permit.
 *
 * QEMU reports a wide access in parts. All but the first in each line then have a permit. */
#include "emulated_counts.h"

NOINLINE static void access_lines(struct thread *thread, const struct instruction *instruction,
                                  uint64_t address, uint64_t size, unsigned op)
{
    for (uint64_t line = address & -MODEL_LINE_BYTES; line < address + size;
         line += MODEL_LINE_BYTES)
        count_events(thread, instruction, access_caches(thread->core, line, op));
}

INLINE void pass_access(struct thread *thread, const struct instruction *instruction,
                        uint64_t address, uint32_t info, unsigned op)
{
    const uint64_t *permits = op & WRITES ? thread->permits.writes : thread->permits.reads;
    uint64_t size = describe_access(info) >> SIZE_SHIFT;
    address = without_tag(address);
    uint64_t offset = address + LOAD(permits[address >> PERMIT_SHIFT & thread->permit_mask]);
    if (UNLIKELY(offset > PERMIT_BYTES - size))
        access_lines(thread, instruction, address, size, op);
}

/* The block has begun the thread, if that was possible. */
INLINE bool is_counted(const struct thread *thread) { return LIKELY(thread && thread->counts); }

INLINE unsigned op_of(const struct instruction *instruction, uint32_t info)
{
    return instruction->decoded.op ?: describe_access(info) & (READS | WRITES);
}

static void on_load(UNUSED unsigned cpu, uint32_t info, uint64_t address, void *instruction)
{
    if (is_counted(this_thread))
        pass_access(this_thread, instruction, address, info, READS);
}

static void on_store(UNUSED unsigned cpu, uint32_t info, uint64_t address, void *instruction)
{
    if (is_counted(this_thread))
        pass_access(this_thread, instruction, address, info, WRITES);
}

static void on_either(UNUSED unsigned cpu, uint32_t info, uint64_t address, void *instruction)
{
    if (is_counted(this_thread))
        pass_access(this_thread, instruction, address, info, op_of(instruction, info));
}

/* An update is one access. QEMU reports a read and then a write, or for an atomic one only the
 * write. */
static void on_update(UNUSED unsigned cpu, uint32_t info, uint64_t address, void *instruction)
{
    struct thread *thread = this_thread;
    if (!is_counted(thread))
        return;
    bool is_write = describe_access(info) & WRITES;
    if (!is_write || thread->updated != address)
        pass_access(thread, instruction, address, info, READS | WRITES);
    thread->updated = is_write ? 0 : address;
}

static void on_start_of_many(UNUSED unsigned cpu, UNUSED void *data)
{
    struct thread *thread = this_thread;
    if (!is_counted(thread))
        return;
    if (!thread->is_repeating)
        thread->progress = (struct progress){0};
    thread->is_repeating = false;
}

/* Returns whether a string instruction has come to a line that neither of its operands was in. */
static bool reaches_line(struct progress *progress, uint64_t address, unsigned op)
{
    uint64_t line = (address & -MODEL_LINE_BYTES) | op;
    if (line == progress->latest[0])
        return false;
    bool is_new = line != progress->latest[1];
    progress->latest[1] = progress->latest[0];
    progress->latest[0] = line;
    return is_new;
}

/* The mix has one access for the operand. A string makes one for each line, and a gather one for
 * each element. */
static void on_one_of_many(UNUSED unsigned cpu, uint32_t info, uint64_t address, void *data)
{
    const struct instruction *instruction = data;
    struct thread *thread = this_thread;
    if (!is_counted(thread))
        return;
    unsigned op = op_of(instruction, info);
    if (instruction->decoded.traits & DECODED_STRING &&
        !reaches_line(&thread->progress, address, op))
        return;
    const uint8_t *mix = instruction->decoded.mix.counts;
    if (++thread->progress.accesses > (unsigned)mix[COUNT_LOADS] + mix[COUNT_STORES])
        count_events(thread, instruction, 1 << COUNT_FURTHER_ACCESSES);
    pass_access(thread, instruction, address, info, op);
}

void watch_accesses(void *qemu_instruction, struct instruction *instruction)
{
    static on_access *const by_op[] = {on_either, [READS] = on_load, [WRITES] = on_store,
                                       [READS | WRITES] = on_update};
    on_access *callback = by_op[instruction->decoded.op & (READS | WRITES)];
    if (instruction->decoded.traits & (DECODED_STRING | DECODED_GATHER)) {
        callback = on_one_of_many;
        qemu_plugin_register_vcpu_insn_exec_cb(qemu_instruction, on_start_of_many, NO_REGISTERS,
                                               NULL);
    }
    qemu_plugin_register_vcpu_mem_cb(qemu_instruction, callback, NO_REGISTERS, READS_AND_WRITES,
                                     instruction);
}
