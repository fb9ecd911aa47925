/* Holding on to the binaries of a process, which may be deleted or replaced before it ends. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { HWC_MAX_HELD_FILES = 256 };

struct hwc_held_file {
    uint64_t device, inode; /* as /proc/PID/maps has them */
    int descriptor;         /* opened with O_PATH */
    char name[256];         /* without its folder */
};

/* Whoever owns this closes the descriptors. */
struct hwc_held_files {
    size_t count;
    struct hwc_held_file files[HWC_MAX_HELD_FILES];
};

/* Adds each file that the thread's process has mapped as code, as far as there is room. */
void hwc_hold_mapped_files(struct hwc_held_files *held, int tid);
