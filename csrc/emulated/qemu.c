/* What differs between the versions of QEMU's plugin API. */
#include "qemu.h"

#include <limits.h>
#include <stdlib.h>

typedef void on_event(void);                     /* its real type depends on the version */
enum { OLDEST_VERSION = 1, NEWEST_VERSION = 7 }; /* as in hwcount/cache_model/emulator.py */

/* These three take `data` only from version 7. Before it, the extra register is ignored. */
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, on_event *, void *data);
void qemu_plugin_register_vcpu_syscall_cb(plugin_id, on_event *, void *data);
void qemu_plugin_register_vcpu_syscall_ret_cb(plugin_id, on_event *, void *data);

EXPORT int qemu_plugin_version;
uint64_t access_answers[1 << ANSWER_INDEX_BITS];

/* Each QEMU takes only some versions. One whose callbacks are unknown here is never claimed: QEMU
 * refuses INT_MAX, and says which version is its own. */
__attribute__((constructor)) static void choose_version(void)
{
    int wanted = atoi(getenv("HWCOUNT_PLUGIN_VERSION") ?: "0");
    qemu_plugin_version = wanted >= OLDEST_VERSION && wanted <= NEWEST_VERSION ? wanted : INT_MAX;
}

static void on_translation(void *block, UNUSED void *data) { instrument_block(block); }

/* Those of the thread's latest system call, since QEMU gives only the result afterwards. */
static THREAD_LOCAL uint64_t arguments[5];

static void on_syscall(UNUSED unsigned cpu, int64_t number, uint64_t first, uint64_t second,
                       uint64_t third, uint64_t fourth, uint64_t fifth, UNUSED uint64_t sixth,
                       UNUSED uint64_t seventh, UNUSED uint64_t eighth, UNUSED void *data)
{
    arguments[0] = first;
    arguments[1] = second;
    arguments[2] = third;
    arguments[3] = fourth;
    arguments[4] = fifth;
    before_syscall(number, arguments);
}

static void on_result(UNUSED unsigned cpu, int64_t number, int64_t result, UNUSED void *data)
{
    after_syscall(number, arguments, result);
}

static void old_on_translation(UNUSED plugin_id id, void *block) { on_translation(block, NULL); }

static void old_on_syscall(UNUSED plugin_id id, unsigned cpu, int64_t number, uint64_t first,
                           uint64_t second, uint64_t third, uint64_t fourth, uint64_t fifth,
                           uint64_t sixth, uint64_t seventh, uint64_t eighth)
{
    on_syscall(cpu, number, first, second, third, fourth, fifth, sixth, seventh, eighth, NULL);
}

static void old_on_result(UNUSED plugin_id id, unsigned cpu, int64_t number, int64_t result)
{
    on_result(cpu, number, result, NULL);
}

#define CALLBACK(name) (qemu_plugin_version < 7 ? (on_event *)old_##name : (on_event *)name)

void register_callbacks(plugin_id id)
{
    qemu_plugin_register_vcpu_tb_trans_cb(id, CALLBACK(on_translation), NULL);
    qemu_plugin_register_vcpu_syscall_cb(id, CALLBACK(on_syscall), NULL);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, CALLBACK(on_result), NULL);
}
