#define _GNU_SOURCE
#include "profiler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lines.h"

enum { MAX_PATH = 64, MAX_NAMESPACE = 33 };

static char known_file[MAX_PATH];
static bool in_other_namespace;
static int checked_pid;

bool profiler_has_file(const char *path)
{
    static const char name[] = "/memfd:hwcount (deleted)";
    char target[sizeof name];
    return path && strlen(path) < MAX_PATH && strstr(path, "/fd/") &&
           readlink(path, target, sizeof target) == sizeof name - 1 &&
           !memcmp(target, name, sizeof name - 1);
}

/* The path of another entry in hwcount's folder of /proc. */
static char *beside_known_file(const char *entry, char path[2 * MAX_PATH])
{
    strcpy(strstr(strcpy(path, known_file), "/fd/") + 1, entry);
    return path;
}

int profiler_open_file(const char *path)
{
    int file = profiler_has_file(path) ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file >= 0 && !*known_file) {
        char buffer[2 * MAX_PATH];
        struct stat ours, theirs;
        strcpy(known_file, path);
        in_other_namespace = !stat("/proc/self/ns/pid", &ours) &&
                             !stat(beside_known_file("ns/pid", buffer), &theirs) &&
                             ours.st_ino != theirs.st_ino;
        checked_pid = getpid();
    }
    return file;
}

/* A status has a task's id in each namespace, from that of /proc inwards. Returns how many. */
static int read_ids(const char *status, const char *key, int ids[MAX_NAMESPACE])
{
    struct lines lines;
    int count = 0;
    if (!lines_open(&lines, status))
        return 0;
    while (!count && lines_next(&lines)) {
        if (strncmp(lines.line, key, strlen(key)))
            continue;
        char *rest = lines.line + strlen(key);
        while (count < MAX_NAMESPACE && (ids[count] = strtol(rest, &rest, 10)))
            count++;
    }
    lines_close(&lines);
    return count;
}

static bool translate(struct thread_ids *ids)
{
    char buffer[2 * MAX_PATH];
    int pids[MAX_NAMESPACE], tids[MAX_NAMESPACE];
    if (!profiler_has_file(known_file))
        return false;
    int depth = read_ids(beside_known_file("status", buffer), "NSpid:", pids);
    if (!depth || read_ids("/proc/thread-self/status", "NStgid:", pids) < depth ||
        read_ids("/proc/thread-self/status", "NSpid:", tids) < depth)
        return false;
    *ids = (struct thread_ids){pids[depth - 1], tids[depth - 1]};
    return true;
}

bool has_own_tracer(void)
{
    char buffer[2 * MAX_PATH];
    int ours[MAX_NAMESPACE], theirs[MAX_NAMESPACE];
    return read_ids("/proc/self/status", "TracerPid:", ours) &&
           (!read_ids(beside_known_file("status", buffer), "TracerPid:", theirs) ||
            *ours != *theirs);
}

bool profiler_ids(struct thread_ids *ids)
{
    *ids = (struct thread_ids){getpid(), syscall(SYS_gettid)};
    /* A child that was forked into another namespace cannot see its parent. */
    if (ids->pid != __atomic_load_n(&checked_pid, __ATOMIC_ACQUIRE)) {
        if (!getppid())
            __atomic_store_n(&in_other_namespace, true, __ATOMIC_RELAXED);
        __atomic_store_n(&checked_pid, ids->pid, __ATOMIC_RELEASE);
    }
    if (!__atomic_load_n(&in_other_namespace, __ATOMIC_RELAXED))
        return true;
    int saved_errno = errno;
    bool known = translate(ids);
    errno = saved_errno;
    return known;
}
