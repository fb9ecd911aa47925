#pragma once
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Whether the 8 bytes at `address` can be read. It changes errno.
 * The kernel reads the set before it finds the request invalid. Every sandbox allows this call. */
static inline bool readable(uint64_t address)
{
    return address && syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) && errno == EINVAL;
}
