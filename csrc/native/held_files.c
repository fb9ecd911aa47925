#define _GNU_SOURCE
#include "held_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "process.h"
#include "remote_process.h"

#define DELETED " (deleted)"
/* The events and the binaries that are being read need descriptors too. */
enum { PART_OF_LIMIT = 8 };

static size_t room_for_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit))
        return 0;
    return MIN(limit.rlim_cur / PART_OF_LIMIT, HWC_MAX_HELD_FILES);
}

static bool is_held(const struct hwc_held_files *held, uint64_t device, uint64_t inode)
{
    for (size_t index = 0; index < held->count; index++)
        if (held->files[index].inode == inode && held->files[index].device == device)
            return true;
    return false;
}

static bool is_program(int id, const char *path)
{
    char link[32], target[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", id);
    ssize_t length = readlink(link, target, sizeof target);
    return length == (ssize_t)strlen(path) && !memcmp(target, path, length);
}

/* Only root may use map_files. Others can reach a deleted file only if it is the program. */
static int open_mapped(int id, uint64_t start, uint64_t end, const char *path)
{
    char way[PATH_MAX + 32];
    snprintf(way, sizeof way, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, id, start, end);
    int descriptor = open(way, O_PATH | O_CLOEXEC);
    if (descriptor >= 0)
        return descriptor;
    if (is_program(id, path))
        snprintf(way, sizeof way, "/proc/%d/exe", id);
    else
        snprintf(way, sizeof way, "/proc/%d/root%s", id, path);
    return open(way, O_PATH | O_CLOEXEC);
}

static void hold_if_code(struct hwc_held_files *held, int id, char *line)
{
    uint64_t start, end, inode;
    unsigned major, minor;
    char mode[5];
    int path_at = 0;
    line[strcspn(line, "\n")] = 0;
    sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*x %x:%x %" SCNu64 " %n", &start, &end, mode, &major,
           &minor, &inode, &path_at);
    char *path = line + path_at;
    if (!path_at || *path != '/' || strcmp(mode + 2, "xp") ||
        is_held(held, makedev(major, minor), inode))
        return;
    int descriptor = open_mapped(id, start, end, path);
    if (descriptor < 0)
        return;
    struct hwc_held_file *file = &held->files[held->count++];
    *file = (struct hwc_held_file){makedev(major, minor), inode, descriptor, ""};
    char *name = basename(path), *mark = strstr(name, DELETED);
    if (mark && !strcmp(mark, DELETED))
        *mark = 0;
    snprintf(file->name, sizeof file->name, "%s", name);
}

void hwc_hold_mapped_files(struct hwc_held_files *held, int tid)
{
    size_t room = room_for_files();
    FILE *maps = held->count < room ? remote_maps_open(tid) : NULL;
    if (!maps)
        return;
    int id = hwc_proc_id(tid);
    char *line = NULL;
    for (size_t size = 0; held->count < room && getline(&line, &size, maps) > 0;)
        hold_if_code(held, id, line);
    free(line);
    fclose(maps);
}
