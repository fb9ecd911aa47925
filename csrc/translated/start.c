/* Starting the translation of a process. The library is linked to start before all others, so that
 * the threads which their constructors make are translated too. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "../common/own_memory.h"
#include "../common/profiler.h"
#include "../common/program.h"
#include "runtime.h"

/* glibc has registered the first thread for restartable sequences, if it has these. */
__attribute__((weak)) extern const ptrdiff_t __rseq_offset;
__attribute__((weak)) extern const unsigned __rseq_size;

struct channel *channel;

static const char *channel_path(char **environment)
{
    static const char prefix[] = TRANSLATOR_VARIABLE "=";
    for (; *environment; environment++)
        if (!strncmp(*environment, prefix, sizeof prefix - 1))
            return *environment + sizeof prefix - 1;
    return NULL;
}

static void remember_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    memcpy(program_name, name, MIN(strlen(name), sizeof program_name - 1));
}

static bool open_channel(const char *path)
{
    int file = profiler_open_file(path);
    if (file < 0)
        return false;
    if (lseek(file, 0, SEEK_END) == sizeof *channel)
        channel = map_own_memory(sizeof *channel, file);
    close(file);
    return channel;
}

static bool open_model(void)
{
    int file = profiler_open_file(channel->arena_path);
    if (file < 0)
        return false;
    bool is_open = model_open(file);
    close(file);
    if (is_open)
        model_begin_process();
    return is_open && !stopped;
}

/* Without a shadow stack the instruction does nothing. */
static bool has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer)); /* rdsspq %rax */
    return pointer;
}

static bool is_gs_in_use(void)
{
    uint64_t base = 0;
    return RAW_SYSCALL(SYS_arch_prctl, ARCH_GET_GS, &base) || base;
}

/* The folder has a link for each thread, and two more. */
static bool has_other_threads(void)
{
    struct stat status = {0};
    return !RAW_SYSCALL(SYS_stat, "/proc/self/task", &status) && status.st_nlink > 3;
}

static uint64_t allowed_address_space(void)
{
    struct rlimit space = {RLIM_INFINITY, 0}, data = space;
    RAW_SYSCALL(SYS_prlimit64, 0, RLIMIT_AS, NULL, &space);
    RAW_SYSCALL(SYS_prlimit64, 0, RLIMIT_DATA, NULL, &data);
    return MIN(space.rlim_cur, data.rlim_cur);
}

static bool decline(enum departure reason)
{
    report_departure(reason);
    return false;
}

static bool start_first_thread(void)
{
    struct guest *guest = claim_guest();
    if (!guest || !become_guest(guest))
        return decline(DEPARTED_NO_MEMORY);
    if (&__rseq_size && __rseq_size)
        guest->sequence_word = guest->state.fs_base + __rseq_offset + SEQUENCE_WORD_OFFSET;
    take_over_handlers();
    return true;
}

bool start_process(char **arguments, char **environment)
{
    mark_own_variables();
    if (!open_channel(channel_path(environment)))
        return false;
    remember_name(arguments[0] ?: "a program");
    if (has_shadow_stack())
        return decline(DEPARTED_SHADOW_STACK);
    if (is_gs_in_use())
        return decline(DEPARTED_GS);
    if (has_own_tracer()) /* a debugger would find the threads in code that it does not know */
        return decline(DEPARTED_TRACED);
    if (has_own_filter())
        return decline(DEPARTED_SANDBOX);
    if (!open_model()) /* this is the likeliest to fail, and then leaves nothing mapped */
        return decline(DEPARTED_NO_MEMORY);
    uint64_t address_space = allowed_address_space();
    size_guests(address_space);
    if (!open_code_cache(address_space))
        return decline(DEPARTED_NO_EXECUTABLE_MEMORY);
    if (has_other_threads())
        report_departure(DEPARTED_EARLY_THREADS);
    restart_seen_time();
    return start_first_thread();
}

/* The preloaded heap library calls this, in translated code. handle_syscall knows the call. */
EXPORT void hwcount_heap_message(enum heap_message message, uint64_t address, uint64_t size)
{
    RAW_SYSCALL(SYS_getpid, HEAP_MAGIC, message, address, size);
}
