/* A plugin for qemu-user that feeds every access to the model. Each of the program's threads is one
 * of QEMU's, and its addresses are QEMU's own.
 *
 * Debian ships no header for plugins. What is used here is the same in versions 1 to 6 of the API.
 * In version 7 a callback loses its first argument, the plugin's id, and gains a last one. */
#include <limits.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "../callbacks/callbacks.h"

typedef uint64_t plugin_id;
typedef void on_access(unsigned cpu, uint32_t info, uint64_t address, void *data);
typedef void on_event(void); /* its real type depends on the version */
enum { NO_REGISTERS = 0, READS_AND_WRITES = 3 };
enum { OLDEST_VERSION = 1, NEWEST_VERSION = 7 }; /* as in hwcount/cache_model/emulator.py */

/* These three take `data` only from version 7. Before it, the extra register is ignored. */
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, on_event *, void *data);
void qemu_plugin_register_vcpu_syscall_cb(plugin_id, on_event *, void *data);
void qemu_plugin_register_vcpu_syscall_ret_cb(plugin_id, on_event *, void *data);
void qemu_plugin_register_vcpu_mem_cb(void *instruction, on_access *, int flags, int kinds,
                                      void *data);
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const void *instruction);
unsigned qemu_plugin_mem_size_shift(uint32_t info);
bool qemu_plugin_mem_is_store(uint32_t info);

EXPORT int qemu_plugin_version;

/* Each QEMU takes only some versions. One whose callbacks are unknown here is never claimed: QEMU
 * refuses INT_MAX, and says which version is its own. */
__attribute__((constructor)) static void choose_version(void)
{
    int wanted = atoi(getenv("HWCOUNT_PLUGIN_VERSION") ?: "0");
    qemu_plugin_version = wanted >= OLDEST_VERSION && wanted <= NEWEST_VERSION ? wanted : INT_MAX;
}

/* Asking QEMU what an access's `info` means takes two calls, so its answers are kept. Each is one
 * word, for atomicity: the info in the top half, then the size, then the op in the low byte. */
enum { ANSWER_INDEX_BITS = 6, INFO_SHIFT = 32, SIZE_SHIFT = 8 };
static uint64_t answers[1 << ANSWER_INDEX_BITS];

INLINE uint64_t describe_access(uint32_t info)
{
    uint64_t *place = &answers[info * 0x9e3779b1u >> (32 - ANSWER_INDEX_BITS)];
    uint64_t answer = LOAD(*place);
    if (UNLIKELY(answer >> INFO_SHIFT != info || !answer)) {
        uint32_t size = 1 << qemu_plugin_mem_size_shift(info);
        uint32_t op = qemu_plugin_mem_is_store(info) ? WRITES : READS;
        answer = (uint64_t)info << INFO_SHIFT | size << SIZE_SHIFT | op;
        STORE(*place, answer);
    }
    return answer;
}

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

static void translate(void *block, void *data)
{
    (void)data;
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

/* Those of the thread's latest system call, since QEMU gives only the result afterwards. */
static THREAD_LOCAL uint64_t arguments[4];

static void before_syscall(unsigned cpu, int64_t number, uint64_t first, uint64_t second,
                           uint64_t third, uint64_t fourth, uint64_t fifth, uint64_t sixth,
                           uint64_t seventh, uint64_t eighth, void *data)
{
    (void)cpu, (void)fifth, (void)sixth, (void)seventh, (void)eighth, (void)data;
    arguments[0] = first;
    arguments[1] = second;
    arguments[2] = third;
    arguments[3] = fourth;
    model_before_syscall(this_thread, number, arguments);
    if (is_exec(number))
        FETCH_INCREMENT(arena->escapes);
}

static void after_syscall(unsigned cpu, int64_t number, int64_t result, void *data)
{
    (void)cpu, (void)data;
    if (is_exec(number)) /* it has returned, so it failed */
        __atomic_fetch_sub(&arena->escapes, 1, __ATOMIC_RELAXED);
    model_after_syscall(this_thread, number, arguments, result);
}

static void old_translate(plugin_id id, void *block)
{
    (void)id;
    translate(block, NULL);
}

static void old_before_syscall(plugin_id id, unsigned cpu, int64_t number, uint64_t first,
                               uint64_t second, uint64_t third, uint64_t fourth, uint64_t fifth,
                               uint64_t sixth, uint64_t seventh, uint64_t eighth)
{
    (void)id;
    before_syscall(cpu, number, first, second, third, fourth, fifth, sixth, seventh, eighth, NULL);
}

static void old_after_syscall(plugin_id id, unsigned cpu, int64_t number, int64_t result)
{
    (void)id;
    after_syscall(cpu, number, result, NULL);
}

#define CALLBACK(name) (qemu_plugin_version < 7 ? (on_event *)old_##name : (on_event *)name)

EXPORT int qemu_plugin_install(plugin_id id)
{
    if (!model_start())
        return 0; /* QEMU would refuse to run the program if this failed */
    qemu_plugin_register_vcpu_tb_trans_cb(id, CALLBACK(translate), NULL);
    qemu_plugin_register_vcpu_syscall_cb(id, CALLBACK(before_syscall), NULL);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, CALLBACK(after_syscall), NULL);
    return 0;
}
