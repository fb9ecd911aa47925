/* A container may have a PID namespace of its own, and still the /proc of the one outside. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../common/compiler.h"
#include "../common/lines.h"
#include "process.h"

enum { PIDFD_OPEN = 434, OF_THREAD = O_EXCL }; /* from Linux 5.3 and 6.9 */

/* Returns the rest of the line that starts with `key`, or NULL. */
static const char *find_line(struct lines *lines, const char *path, const char *key)
{
    const char *found = NULL;
    if (!lines_open(lines, path))
        return NULL;
    while (!found && lines_next(lines))
        if (!strncmp(lines->line, key, strlen(key)))
            found = lines->line + strlen(key);
    lines_close(lines);
    return found;
}

int hwc_proc_depth(void)
{
    static int known_depth, known_for;
    if (LOAD_ACQUIRE(known_for) == getpid())
        return LOAD(known_depth);
    struct lines lines;
    const char *ids = find_line(&lines, "/proc/self/status", "NSpid:\t");
    int depth = 0;
    for (const char *letter = ids ?: ""; *letter; letter++)
        depth += *letter == '\t';
    if (lines.file >= 0) {
        STORE(known_depth, depth);
        STORE_RELEASE(known_for, getpid());
    }
    return depth;
}

int hwc_proc_id(int id)
{
    if (!hwc_proc_depth())
        return id;
    struct lines lines;
    const char *found;
    if (id == getpid()) {
        found = find_line(&lines, "/proc/self/status", "Pid:");
    } else {
        int task = syscall(PIDFD_OPEN, id, 0);
        if (task < 0)
            task = syscall(PIDFD_OPEN, id, OF_THREAD);
        if (task < 0)
            return -ESRCH;
        char path[48];
        snprintf(path, sizeof path, "/proc/self/fdinfo/%d", task);
        found = find_line(&lines, path, "Pid:");
        close(task);
    }
    return found && atoi(found) > 0 ? atoi(found) : -ESRCH;
}
