/* Starting the translation of a process. The library is linked to start before all others, so that
 * the threads which their constructors make are translated too. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "../common/own_memory.h"
#include "../common/profiler.h"
#include "feed.h"

struct channel *channel;

static const char *channel_path(char **environment)
{
    size_t length = strlen(feed_variable);
    for (; *environment; environment++)
        if (!strncmp(*environment, feed_variable, length))
            return *environment + length;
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

bool open_channel(int file)
{
    struct channel *mapping = NULL;
    if (lseek(file, 0, SEEK_END) == sizeof *channel)
        mapping = map_own_memory(sizeof *channel, file);
    if (mapping)
        STORE(channel, mapping);
    return mapping;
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

enum departure obstacle_in_thread(void)
{
    if (has_shadow_stack())
        return DEPARTED_SHADOW_STACK;
    return is_gs_in_use() ? DEPARTED_GS : NO_DEPARTURE;
}

/* The folder has a link for each thread, and two more. */
static bool has_other_threads(void)
{
    struct stat status = {0};
    return !RAW_SYSCALL(SYS_stat, "/proc/self/task", &status) && status.st_nlink > 3;
}

uint64_t allowed_address_space(void)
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
    take_over_handlers();
    return true;
}

bool start_process(char **arguments, char **environment)
{
    mark_own_variables();
    if (!profiler_use_file(channel_path(environment), open_channel))
        return false;
    remember_name(arguments[0] ?: "a program");
    enum departure obstacle = obstacle_in_thread();
    if (obstacle != NO_DEPARTURE)
        return decline(obstacle);
    if (has_own_tracer()) /* a debugger would find the threads in code that it does not know */
        return decline(DEPARTED_TRACED);
    if (has_own_filter())
        return decline(DEPARTED_SANDBOX);
    /* This is the likeliest to fail, and then leaves nothing mapped. */
    if (!profiler_use_file(channel->results_path, feed_open) || !feed_begin_process())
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
