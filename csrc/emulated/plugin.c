/* A plugin for qemu-user that feeds every access to the model. Each of the program's threads is one
 * of QEMU's, and its addresses are QEMU's own. */
#include <sys/syscall.h>

#include "../callbacks/callbacks.h"
#include "qemu.h"

static void on_plain_access(unsigned cpu, uint32_t info, uint64_t address, void *ip)
{
    (void)cpu;
    uint32_t size_and_op = describe_access(info);
    /* Each branch gets a fast path for its own op. */
    if (size_and_op & WRITES)
        access_quickly((uintptr_t)ip, address, size_and_op >> SIZE_SHIFT, WRITES);
    else
        access_quickly((uintptr_t)ip, address, size_and_op >> SIZE_SHIFT, READS);
}

/* A call stores its return address, so the program's last one tells who called a library. */
static void on_access_by_call(unsigned cpu, uint32_t info, uint64_t address, void *ip)
{
    this_thread->caller = (uintptr_t)ip + 1; /* the model steps back a byte */
    on_plain_access(cpu, info, address, ip);
}

static bool is_call(uint64_t ip)
{
#ifdef __x86_64__
    const uint8_t *code = (const uint8_t *)(uintptr_t)ip;
    bool is_direct = code[0] == 0xe8;
    return is_direct || (code[0] == 0xff && (code[1] & 0x38) == 0x10); /* FF /2 is indirect */
#else
    (void)ip;
    return false; /* there a call accesses no memory */
#endif
}

void instrument_block(void *block)
{
    struct thread *thread = counted_thread();
    size_t count = thread ? qemu_plugin_tb_n_insns(block) : 0;
    for (size_t index = 0; index < count; index++) {
        void *instruction = qemu_plugin_tb_get_insn(block, index);
        uint64_t ip = qemu_plugin_insn_vaddr(instruction);
        enum code_owner owner = note_mapping(thread, ip);
        if (owner == HEAP_LIBRARY_CODE)
            continue;
        on_access *callback =
            owner == PROGRAM_CODE && is_call(ip) ? on_access_by_call : on_plain_access;
        qemu_plugin_register_vcpu_mem_cb(instruction, callback, NO_REGISTERS, READS_AND_WRITES,
                                         (void *)(uintptr_t)ip);
    }
}

static bool is_exec(int64_t number) { return number == SYS_execve || number == SYS_execveat; }

void before_syscall(int64_t number, const uint64_t *arguments)
{
    model_before_syscall(this_thread, number, arguments);
    if (is_exec(number))
        FETCH_INCREMENT(arena->escapes);
}

void after_syscall(int64_t number, const uint64_t *arguments, int64_t result)
{
    if (is_exec(number)) /* it has returned, so it failed */
        __atomic_fetch_sub(&arena->escapes, 1, __ATOMIC_RELAXED);
    model_after_syscall(this_thread, number, arguments, result);
}

EXPORT int qemu_plugin_install(plugin_id id)
{
    if (model_start())
        register_callbacks(id);
    return 0; /* QEMU would refuse to run the program if this failed */
}
