/* Stand-ins for the C library's functions that start a program. Each needs its own, because the C
 * library's calls from one to another do not come here. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "launch.h"

#define SHELL "/bin/sh"
enum { MAX_SHELL_COMMAND_BYTES = 16 << 10 }; /* its copy lies on the stack */

static struct {
    __typeof__(execve) *execve, *execvpe;
    __typeof__(fexecve) *fexecve;
    __typeof__(posix_spawn) *posix_spawn, *posix_spawnp;
    __typeof__(system) *system;
    __typeof__(popen) *popen;
} next;

/* Before glibc 2.36 dlsym gives the oldest version, and x86-64 has an older posix_spawn. */
static void *current_spawn(const char *name)
{
#ifdef __x86_64__
    return dlvsym(RTLD_NEXT, name, "GLIBC_2.15");
#else
    return dlsym(RTLD_NEXT, name);
#endif
}

/* Another library's constructor may start a program before ours has run. */
static void prepare(char **first_environment)
{
    if (next.execve)
        return;
    int saved_errno = errno;
    FIND_NEXT(next, execvpe);
    FIND_NEXT(next, fexecve);
    FIND_NEXT(next, system);
    FIND_NEXT(next, popen);
    FIND_NEXT(next, execve);
    next.posix_spawn = (__typeof__(posix_spawn) *)current_spawn("posix_spawn");
    next.posix_spawnp = (__typeof__(posix_spawn) *)current_spawn("posix_spawnp");
    hide_preload(first_environment);
    log_open(variable_in(environ, LAUNCH_LOG_VARIABLE));
    errno = saved_errno;
}

__attribute__((constructor)) static void start(int count, char **arguments, char **environment)
{
    (void)count, (void)arguments;
    prepare(environment);
}

/* Declares `passed`, the environment that the program at `path` is to get. */
#define PLAN_FOR(path, name, environment)                                                          \
    prepare(NULL);                                                                                 \
    struct plan plan = plan_launch(path, name, environment);                                       \
    char *variables[plan.variable_count + 1], text[plan.preload_room];                             \
    char *const *passed = environment_for(&plan, environment, variables, text)

static const char *search_path(void) { return variable_in(environ, "PATH") ?: "/bin:/usr/bin"; }

/* Returns the bytes that `search` needs, and no more: a child of clone, or a crash handler, has a
 * small stack. */
static size_t search_room(const char *name)
{
    size_t longest = 0;
    for (const char *folder = search_path();; folder++) {
        size_t length = strcspn(folder, ":");
        longest = MAX(longest, length);
        folder += length;
        if (!*folder)
            break;
    }
    size_t room = longest + strlen(name) + 2;
    return MIN(room, PATH_MAX);
}

/* Returns the file that a search of PATH will find, or "". */
static const char *search(const char *name, char *path, size_t room)
{
    if (strchr(name, '/'))
        return name;
    for (const char *folder = search_path();; folder++) {
        size_t length = strcspn(folder, ":");
        struct stat status;
        if (length + strlen(name) + 2 <= room) {
            char *end = mempcpy(path, folder, length);
            if (length) /* an empty entry is the current folder */
                *end++ = '/';
            strcpy(end, name);
            if (!access(path, X_OK) && !stat(path, &status) && S_ISREG(status.st_mode))
                return path;
        }
        folder += length;
        if (!*folder)
            return "";
    }
}

static int execute(const char *path, char *const *arguments, char *const *environment)
{
    PLAN_FOR(path, path, environment);
    return next.execve(path, arguments, passed);
}

static int search_and_execute(const char *name, char *const *arguments, char *const *environment)
{
    char path[search_room(name)];
    PLAN_FOR(search(name, path, sizeof path), name, environment);
    return next.execvpe(name, arguments, passed);
}

EXPORT int execve(const char *path, char *const *arguments, char *const *environment)
{
    return execute(path, arguments, environment);
}

EXPORT int execv(const char *path, char *const *arguments)
{
    return execute(path, arguments, environ);
}

EXPORT int execvpe(const char *name, char *const *arguments, char *const *environment)
{
    return search_and_execute(name, arguments, environment);
}

EXPORT int execvp(const char *name, char *const *arguments)
{
    return search_and_execute(name, arguments, environ);
}

static int execute_list(__typeof__(execute) *how, const char *name, const char *first, va_list rest,
                        bool has_environment)
{
    va_list again;
    va_copy(again, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(again, const char *))
        count++;
    va_end(again);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t index = 1; index <= count; index++)
        arguments[index] = va_arg(rest, char *);
    return how(name, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define WITH_LIST(function, how, has_environment)                                                  \
    EXPORT int function(const char *name, const char *first, ...)                                  \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = execute_list(how, name, first, rest, has_environment);                        \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

WITH_LIST(execl, execute, false)
WITH_LIST(execle, execute, true)
WITH_LIST(execlp, search_and_execute, false)

static const char *path_from(int folder, const char *name, char path[PATH_MAX])
{
    if (folder == AT_FDCWD || *name == '/')
        return name;
    int length = snprintf(path, PATH_MAX, "/proc/self/fd/%d%s%s", folder, *name ? "/" : "", name);
    return length < PATH_MAX ? path : NULL;
}

EXPORT int fexecve(int file, char *const *arguments, char *const *environment)
{
    char path[PATH_MAX];
    PLAN_FOR(path_from(file, "", path), "a program", environment);
    return next.fexecve(file, arguments, passed);
}

/* glibc has it only since 2.34. */
EXPORT int execveat(int folder, const char *name, char *const *arguments, char *const *environment,
                    int flags)
{
    char path[PATH_MAX];
    PLAN_FOR(path_from(folder, name, path), *name ? name : "a program", environment);
    return syscall(SYS_execveat, folder, name, arguments, passed, flags);
}

/* glibc does not publish the actions. This has been their layout since it gained chdir in 2.29. */
static bool changes_folder(const posix_spawn_file_actions_t *actions)
{
    enum { CHDIR = 3, FCHDIR = 4 };
    struct action {
        int kind;
        void *operands[3];
    };
    for (int index = 0; actions && index < actions->__used; index++) {
        int kind = ((const struct action *)actions->__actions)[index].kind;
        if (kind == CHDIR || kind == FCHDIR)
            return true;
    }
    return false;
}

/* Returns NULL if the path will lead somewhere else once the actions are done. */
static const char *as_spawned(const char *path, const posix_spawn_file_actions_t *actions)
{
    return *path != '/' && changes_folder(actions) ? NULL : path;
}

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes, char *const *arguments,
                       char *const *environment)
{
    PLAN_FOR(as_spawned(path, actions), path, environment);
    return next.posix_spawn(pid, path, actions, attributes, arguments, passed);
}

EXPORT int posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const *arguments,
                        char *const *environment)
{
    char path[search_room(name)];
    PLAN_FOR(as_spawned(search(name, path, sizeof path), actions), name, environment);
    return next.posix_spawnp(pid, name, actions, attributes, arguments, passed);
}

static char *add_quoted(char *end, const char *text)
{
    for (*end++ = '\''; *text; text++)
        if (*text == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *text;
    return stpcpy(end, "'");
}

/* system and popen take no environment, and changing the process's own would race with its other
 * threads. So their shell is told to become a second one, which has the libraries. */
static const char *through_second_shell(const struct plan *plan, const char *command, char *out)
{
    if (!plan->folder)
        return command;
    char preload[plan->preload_room];
    write_preload(plan, preload);
    char *end = stpcpy(out, plan->users_preload ? "" : "unset " FOLDER_VARIABLE "; ");
    end = add_quoted(stpcpy(end, "export LD_PRELOAD="), preload);
    end = add_quoted(stpcpy(end, "; exec " SHELL " -c -- "), command);
    strcpy(end, " sh");
    return out;
}

/* Declares `passed`, the command that the C library is to get. A quote takes four letters. */
#define PLAN_SHELL(command)                                                                        \
    size_t length = strlen(command);                                                               \
    struct plan plan =                                                                             \
        plan_launch(length < MAX_SHELL_COMMAND_BYTES ? SHELL : NULL, SHELL, environ);              \
    char text[plan.folder ? quoted_size(command) + 4 * plan.preload_room + 128 : 1];               \
    const char *passed = through_second_shell(&plan, command, text)

static size_t quoted_size(const char *text)
{
    size_t size = 0;
    for (; *text; text++)
        size += *text == '\'' ? 4 : 1;
    return size;
}

EXPORT int system(const char *command)
{
    prepare(NULL);
    if (!command)
        return next.system(command);
    PLAN_SHELL(command);
    return next.system(passed);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    prepare(NULL);
    PLAN_SHELL(command);
    return next.popen(passed, mode);
}
