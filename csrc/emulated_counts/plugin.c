/* Starting the plugin, and following the program's translations and system calls. */
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "../common/own_memory.h"
#include "../common/profiler.h"
#include "emulated_counts.h"

/* The first version of the API with which QEMU always reports the accesses of SVE. */
enum { REVEALING_VERSION = 2 };

/* The numbers of system calls on the program's machine. */
struct machine {
    const char *name;
    int sigprocmask, clone, execve, execveat, exit, exit_group, mmap, munmap;
};
static const struct machine machines[] = {
    {"x86_64", 14, 56, 59, 322, 60, 231, 9, 11},
    {"aarch64", 135, 220, 221, 281, 93, 94, 222, 215},
};
static const struct machine *machine;

struct channel *channel;
enum departure departure = NO_DEPARTURE;
static char program_name[sizeof channel->departures->first];

void depart(enum departure reason)
{
    enum departure none = NO_DEPARTURE;
    struct departures *departures = &channel->departures[reason];
    if (COMPARE_AND_SWAP(departure, none, reason) && !FETCH_INCREMENT(departures->count))
        strcpy(departures->first, program_name);
}

static void report_doubts(const struct instruction *instruction)
{
    unsigned doubtful = DECODED_UNKNOWN;
    if (ledger->settings.parts & MODELS_L1)
        doubtful |=
            DECODED_UNSEEN | (qemu_plugin_version < REVEALING_VERSION ? DECODED_SEEN_BY_NEW : 0);
    if ((doubtful &= instruction->decoded.traits))
        __atomic_fetch_or(&channel->emulated_traits, doubtful, __ATOMIC_RELAXED);
}

void instrument_block(void *qemu_block)
{
    if (!qemu_plugin_tb_n_insns(qemu_block))
        return;
    uint64_t ip = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(qemu_block, 0));
    struct code_range range = range_at(ip);
    struct block *block = range.is_own ? NULL : describe_block(qemu_block, range.mapping);
    if (!block)
        return;
    watch_runs(qemu_block, block);
    for (size_t index = 0; index < block->count; index++) {
        report_doubts(&block->instructions[index]);
        if (ledger->settings.parts & MODELS_L1)
            watch_accesses(qemu_plugin_tb_get_insn(qemu_block, index), &block->instructions[index]);
    }
}

static bool is_exec(int64_t number)
{
    return number == machine->execve || number == machine->execveat;
}

void before_syscall(int64_t number, const uint64_t *arguments)
{
    if (number == machine->sigprocmask && arguments[0] == MODEL_MAGIC)
        answer_call((struct model_call *)arguments[4]);
    if (number == machine->exit)
        end_thread();
    if (number == machine->exit_group || is_exec(number))
        set_finished(true);
    if (is_exec(number))
        FETCH_INCREMENT(ledger->escapes);
}

void after_syscall(int64_t number, const uint64_t *arguments, int64_t result)
{
    if (is_exec(number)) { /* it has returned, so it failed */
        __atomic_fetch_sub(&ledger->escapes, 1, __ATOMIC_RELAXED);
        set_finished(false);
    }
    if (result < 0)
        return;
    if (number == machine->clone && arguments[0] & CLONE_THREAD)
        note_child(result);
    if (number == machine->mmap)
        forget_ranges(result, arguments[1]);
    if (number == machine->munmap)
        forget_ranges(arguments[0], arguments[1]);
}

static bool open_channel(int file)
{
    if (lseek(file, 0, SEEK_END) == sizeof *channel)
        channel = map_own_memory(sizeof *channel, file);
    return channel;
}

static const char *value_of(const char *key, int count, char **arguments)
{
    for (int index = 0; index < count; index++)
        if (!strncmp(arguments[index], key, strlen(key)))
            return arguments[index] + strlen(key);
    return "";
}

static void name_threads_after_qemu(void)
{
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; tasks && (task = readdir(tasks));) {
        char path[sizeof "/proc/self/task//comm" + sizeof task->d_name];
        sprintf(path, "/proc/self/task/%s/comm", task->d_name);
        FILE *name = fopen(path, "r+e");
        if (name) {
            fprintf(name, "qemu-%s", machine->name);
            fclose(name);
        }
    }
    if (tasks)
        closedir(tasks);
}

static void follow_fork(void)
{
    /* QEMU has started a thread of its own, which must not pass for one of the program's. */
    char own_name[16];
    prctl(PR_GET_NAME, own_name);
    name_threads_after_qemu();
    prctl(PR_SET_NAME, own_name);
    reset_ranges();
    begin_process();
}

/* It never fails, since QEMU would then refuse to run the program. */
EXPORT int qemu_plugin_install(plugin_id id, const struct qemu_info *info, int count,
                               char **arguments)
{
    for (size_t index = 0; index < ARRAY_LENGTH(machines); index++)
        if (!strcmp(machines[index].name, info->target_name))
            machine = &machines[index];
    if (!machine || !profiler_use_file(value_of("channel=", count, arguments), open_channel))
        return 0;
    strncpy(program_name, value_of("name=", count, arguments), sizeof program_name - 1);
    if (!profiler_use_file(channel->results_path, open_ledger) ||
        pthread_atfork(NULL, NULL, follow_fork)) {
        depart(DEPARTED_NO_MEMORY);
        return 0;
    }
    prctl(PR_SET_NAME, program_name); /* or every thread would have QEMU's name */
    begin_process();
    register_callbacks(id);
    return 0;
}
