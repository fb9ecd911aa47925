/* Telling hwcount of the programs that it will not see. Mapping the log also marks a process as
 * one of the run, which hwcount looks for when the command has ended. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../common/profiler.h"
#include "launch.h"

static struct hwc_launch_log *shared;

void log_open(const char *path)
{
    int file = profiler_open_file(path);
    if (file < 0)
        return;
    if (lseek(file, 0, SEEK_END) == sizeof *shared) {
        void *log = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        shared = log == MAP_FAILED ? NULL : log;
    }
    close(file);
}

void log_obstacle(int obstacle, const char *name)
{
    if (!shared)
        return;
    struct hwc_missed_programs *missed = &shared->missed[obstacle];
    if (!FETCH_INCREMENT(missed->count))
        strncpy(missed->first, basename(name), sizeof missed->first - 1);
}

int obstacle_to_files(const char *log_path)
{
    if (!shared || profiler_has_file(log_path))
        return HWC_NO_OBSTACLE;
    struct stat own;
    bool apart = !stat("/proc/self/ns/pid", &own) && own.st_ino != shared->pid_namespace;
    return apart ? HWC_PID_NAMESPACE : HWC_HIDDEN_FILES;
}
