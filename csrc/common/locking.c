/* mlockall, for the program's own memory only. See own_memory.h. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "compiler.h"
#include "lines.h"

/* Reads on to the next mapping that is not hwcount's. In smaps each ends with its flags. */
static bool next_of_program(struct lines *smaps, uint64_t *start, uint64_t *end)
{
    bool skipped = false, anonymous = false;
    while (lines_next(smaps)) {
        char *line = smaps->line, *rest;
        uint64_t number = strtoull(line, &rest, 16);
        if (*rest == '-') {
            *start = number;
            *end = strtoull(rest + 1, NULL, 16);
            anonymous = !strchr(line, '/');
            skipped = strstr(line, "/libhwcount_") || strstr(line, "/memfd:hwcount") ||
                      strstr(line, "[vsyscall]");
        } else if (!strncmp(line, "VmFlags:", strlen("VmFlags:"))) {
            /* These are the flags that mark_own_memory sets. */
            bool is_marked = anonymous && strstr(line, " rr") && strstr(line, " dd");
            if (!skipped && !is_marked)
                return true;
        }
    }
    return false;
}

/* A mapping that cannot be touched takes no memory, but the limit still counts it. */
static bool may_lock(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) || size <= limit.rlim_cur)
        return true;
    void *probe = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    return probe != MAP_FAILED && !munmap(probe, size);
}

EXPORT int mlockall(int flags)
{
    int saved_errno = errno;
    struct lines smaps;
    bool valid = !(flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT));
    if (!valid || !(flags & MCL_CURRENT) || !lines_open(&smaps, "/proc/thread-self/smaps"))
        return syscall(SYS_mlockall, flags);
    uint64_t start = 0, end = 0, size = 0;
    while (next_of_program(&smaps, &start, &end))
        size += end - start;
    lines_close(&smaps);
    if (!may_lock(size) || !lines_open(&smaps, "/proc/thread-self/smaps"))
        return syscall(SYS_mlockall, flags); /* for the kernel's own error */
    /* Without MCL_FUTURE, the call also takes back an earlier one. */
    int result = flags & MCL_FUTURE ? syscall(SYS_mlockall, flags & ~MCL_CURRENT) : munlockall();
    /* As in the kernel's mlockall, a page that cannot be brought in is no failure. */
    while (!result && next_of_program(&smaps, &start, &end))
        syscall(SYS_mlock2, start, end - start, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
    lines_close(&smaps);
    if (!result)
        errno = saved_errno;
    return result;
}
