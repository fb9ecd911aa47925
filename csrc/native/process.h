/* Starting, tracing and finding processes, and making the files that they share with hwcount. */
#pragma once
#include <stdint.h>

/* A child that waits, before exec, until hwc_child_release. It exits if its parent dies first. */
struct hwc_child {
    int pid, channel;
};
/* `streams` is NULL, or three descriptors to be the child's standard ones. */
int hwc_child_start(struct hwc_child *child, const char *path, char *const *argv,
                    char *const *environment, const int *streams, int ignores_sigchld);
/* Closes the channel. Returns 0 once exec has succeeded, or else exec's error. */
int hwc_child_release(struct hwc_child *child);
/* Turns address randomisation off or on for the programs that this thread's children execute.
 * Returns whether it was off, or a negative errno. */
int hwc_fix_addresses(int fixed);

/* Calls ptrace with a request that takes no address. */
int hwc_trace(int request, int tid, long data);

/* Returns how many PID namespaces lie between this process's and that of /proc: nearly always 0. */
int hwc_proc_depth(void);
/* Returns the id under which /proc has this process or thread. */
int hwc_proc_id(int id);

/* Returns the descriptor of a new file in memory. A sealed one keeps its size. */
int hwc_memory_file(uint64_t size, int sealed);
