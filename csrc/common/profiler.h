/* How a library inside the program reaches the profiler, which is the hwcount that started it. The
 * profiler gives the paths of its memory files, each of the form /proc/PID/fd/N. Nothing here
 * allocates. */
#pragma once
#include <stdbool.h>

/* Whether `path` leads to such a file. Once hwcount has gone, or under the /proc of another PID
 * namespace, it may lead to anything that another process has open. */
bool profiler_has_file(const char *path);
/* Returns a descriptor, or -1. `path` may be NULL. */
int profiler_open_file(const char *path);
/* Returns whether such a file could be opened, and `use` then returned true. */
bool profiler_use_file(const char *path, bool use(int file));

struct thread_ids {
    int pid, tid;
};
/* Stores the calling thread's ids in hwcount's PID namespace. If they cannot be had, it stores
 * those of the thread's own namespace and returns false. Call it once a file has been opened. */
bool profiler_ids(struct thread_ids *ids);
/* Whether something traces this process and not hwcount. Call it once a file has been opened. */
bool has_own_tracer(void);
/* Likewise, whether it has a seccomp filter that hwcount has not. */
bool has_own_filter(void);
