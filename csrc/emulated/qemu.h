/* QEMU's plugin API, as far as hwcount's two plugins use it.
 *
 * Debian ships no header for plugins. What is used here hardly changes in versions 1 to 6 of the
 * API. In version 7 a callback loses its first argument, the plugin's id, and gains a last one. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../common/compiler.h"
#include "../exact/permits.h"

typedef uint64_t plugin_id;
typedef void on_access(unsigned cpu, uint32_t info, uint64_t address, void *data);
typedef void on_run(unsigned cpu, void *data);
enum { NO_REGISTERS = 0, READS_AND_WRITES = 3 };

/* More members follow. */
struct qemu_info {
    const char *target_name;
};

void qemu_plugin_register_vcpu_tb_exec_cb(void *block, on_run *, int flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(void *instruction, on_run *, int flags, void *data);
void qemu_plugin_register_vcpu_mem_cb(void *instruction, on_access *, int flags, int kinds,
                                      void *data);
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const void *instruction);
size_t qemu_plugin_insn_size(const void *instruction);
/* Before version 3 it returns the code, and ignores the other arguments. Since then it copies. */
const void *qemu_plugin_insn_data(const void *instruction, void *out, size_t room);
unsigned qemu_plugin_mem_size_shift(uint32_t info);
bool qemu_plugin_mem_is_store(uint32_t info);

extern int qemu_plugin_version;

/* Asking QEMU what an access's `info` means takes two calls, so its answers are kept. Each is one
 * word, for atomicity: the info in the top half, then the size, then the op in the low byte. */
enum { ANSWER_INDEX_BITS = 6, INFO_SHIFT = 32, SIZE_SHIFT = 8 };

#pragma GCC visibility push(hidden)
extern uint64_t access_answers[1 << ANSWER_INDEX_BITS];

/* Makes QEMU call the three functions below, whichever version of the API it has. */
void register_callbacks(plugin_id id);

/* Each plugin defines these. A system call has the number that the program's machine gives it, and
 * `arguments` are its first five. */
void instrument_block(void *block);
void before_syscall(int64_t number, const uint64_t *arguments);
void after_syscall(int64_t number, const uint64_t *arguments, int64_t result);
#pragma GCC visibility pop

INLINE void copy_code(const void *instruction, uint8_t *out)
{
    size_t size = qemu_plugin_insn_size(instruction);
    const void *code = qemu_plugin_insn_data(instruction, out, size);
    if (qemu_plugin_version < 3 && size)
        __builtin_memcpy(out, code, size);
}

/* Returns the access's size and op. */
INLINE uint32_t describe_access(uint32_t info)
{
    uint64_t *place = &access_answers[info * 0x9e3779b1u >> (32 - ANSWER_INDEX_BITS)];
    uint64_t answer = LOAD(*place);
    if (UNLIKELY(answer >> INFO_SHIFT != info || !answer)) {
        uint32_t size = 1 << qemu_plugin_mem_size_shift(info);
        uint32_t op = qemu_plugin_mem_is_store(info) ? WRITES : READS;
        answer = (uint64_t)info << INFO_SHIFT | size << SIZE_SHIFT | op;
        STORE(*place, answer);
    }
    return answer;
}
