#define _GNU_SOURCE
#include "profiler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "compiler.h"
#include "lines.h"

enum { MAX_PATH_BYTES = 64, MAX_NAMESPACES = 33 };

static char known_file[MAX_PATH_BYTES]; /* the first of the profiler's files that was opened */
static bool in_other_namespace;
static int checked_pid; /* the process for which that is known */

bool profiler_has_file(const char *path)
{
    static const char name[] = "/memfd:hwcount (deleted)";
    char target[sizeof name];
    return path && strlen(path) < MAX_PATH_BYTES && strstr(path, "/fd/") &&
           readlink(path, target, sizeof target) == sizeof name - 1 &&
           !memcmp(target, name, sizeof name - 1);
}

/* The path of another entry in hwcount's folder of /proc. */
static char *beside_known_file(const char *entry, char path[2 * MAX_PATH_BYTES])
{
    strcpy(path, known_file);
    strcpy(strstr(path, "/fd/") + 1, entry);
    return path;
}

static bool read_status(const char *path, struct stat *status)
{
    return !syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

int profiler_open_file(const char *path)
{
    if (!profiler_has_file(path))
        return -1;
    int file = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    if (file >= 0 && !*known_file) {
        char buffer[2 * MAX_PATH_BYTES];
        struct stat ours, theirs;
        strcpy(known_file, path);
        in_other_namespace = read_status("/proc/self/ns/pid", &ours) &&
                             read_status(beside_known_file("ns/pid", buffer), &theirs) &&
                             ours.st_ino != theirs.st_ino;
        checked_pid = getpid();
    }
    return file;
}

bool profiler_use_file(const char *path, bool use(int file))
{
    int file = profiler_open_file(path);
    if (file < 0)
        return false;
    bool is_used = use(file);
    close(file);
    return is_used;
}

/* A status has a task's id in each namespace, from that of /proc inwards. Returns how many. */
static int read_ids(const char *status, const char *key, int ids[MAX_NAMESPACES])
{
    struct lines lines;
    int count = 0;
    if (!lines_open(&lines, status))
        return 0;
    while (!count && lines_next(&lines)) {
        if (strncmp(lines.line, key, strlen(key)))
            continue;
        char *rest = lines.line + strlen(key);
        while (count < MAX_NAMESPACES && (ids[count] = strtoull(rest, &rest, 10)))
            count++;
    }
    lines_close(&lines);
    return count;
}

static bool translate(struct thread_ids *ids)
{
    char buffer[2 * MAX_PATH_BYTES];
    int pids[MAX_NAMESPACES], tids[MAX_NAMESPACES];
    if (!profiler_has_file(known_file))
        return false;
    int depth = read_ids(beside_known_file("status", buffer), "NSpid:", pids);
    if (!depth || read_ids("/proc/thread-self/status", "NStgid:", pids) < depth ||
        read_ids("/proc/thread-self/status", "NSpid:", tids) < depth)
        return false;
    *ids = (struct thread_ids){pids[depth - 1], tids[depth - 1]};
    return true;
}

static bool has_own_value(const char *key)
{
    char buffer[2 * MAX_PATH_BYTES];
    int ours[MAX_NAMESPACES], theirs[MAX_NAMESPACES];
    if (!read_ids("/proc/self/status", key, ours))
        return false;
    if (!read_ids(beside_known_file("status", buffer), key, theirs))
        return true;
    return ours[0] != theirs[0];
}

/* hwcount traces a command to give each of its threads a row, from one of its own threads. */
static bool is_traced_by_profiler(void)
{
    char entry[MAX_PATH_BYTES] = "task/", buffer[2 * MAX_PATH_BYTES];
    struct lines lines;
    if (!lines_open(&lines, "/proc/self/status"))
        return false;
    while (lines_next(&lines))
        if (!strncmp(lines.line, "TracerPid:\t", strlen("TracerPid:\t")))
            strcpy(entry + strlen("task/"), lines.line + strlen("TracerPid:\t"));
    lines_close(&lines);
    struct stat status;
    return read_status(beside_known_file(entry, buffer), &status);
}

bool has_own_tracer(void) { return has_own_value("TracerPid:") && !is_traced_by_profiler(); }

/* Linux has given the number of filters since 5.9. */
bool has_own_filter(void) { return has_own_value("Seccomp:") || has_own_value("Seccomp_filters:"); }

bool profiler_ids(struct thread_ids *ids)
{
    *ids = (struct thread_ids){getpid(), syscall(SYS_gettid)};
    /* A child that was forked into another namespace cannot see its parent. */
    if (ids->pid != LOAD_ACQUIRE(checked_pid)) {
        if (!getppid())
            STORE(in_other_namespace, true);
        STORE_RELEASE(checked_pid, ids->pid);
    }
    if (!LOAD(in_other_namespace))
        return true;
    int saved_errno = errno;
    bool known = translate(ids);
    errno = saved_errno;
    return known;
}
