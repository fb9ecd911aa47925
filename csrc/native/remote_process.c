/* Reading another process's memory, and finding its table of heap blocks. */
#define _GNU_SOURCE
#include "remote_process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "../common/compiler.h"
#include "../common/remote_heap.h"
#include "process.h"

bool remote_read(int pid, uint64_t address, void *out, size_t size)
{
    struct iovec to = {out, size}, from = {(void *)(uintptr_t)address, size};
    errno = 0;
    return !size || process_vm_readv(pid, &to, 1, &from, 1, 0) == (ssize_t)size;
}

/* Returns the table's address, if a struct heap_locator lies in this range, or else 0. */
static uint64_t search_for_locator(int pid, uint64_t start, uint64_t end)
{
    uint64_t words[512];
    for (; start < end && remote_read(pid, start, words, sizeof words); start += sizeof words)
        for (size_t index = 0; index + 1 < ARRAY_LENGTH(words); index++)
            if (words[index] == HEAP_MAGIC)
                /* Until the loader relocates it, the pointer is a small offset. */
                return words[index + 1] > start ? words[index + 1] : 0;
    return 0;
}

static FILE *open_in_proc(int tid, const char *entry)
{
    char path[48];
    int id = hwc_proc_id(tid);
    snprintf(path, sizeof path, "/proc/%d/%s", id, entry);
    return id < 0 ? NULL : fopen(path, "re");
}

FILE *remote_maps_open(int pid) { return open_in_proc(pid, "maps"); }

bool remote_line(int tid, const char *entry, char *line, size_t room)
{
    FILE *file = open_in_proc(tid, entry);
    if (!file)
        return false;
    size_t length = fread(line, 1, room, file);
    fclose(file);
    if (length)
        line[length - 1] = 0; /* in place of the newline */
    return length;
}

uint64_t remote_heap_locate(int pid)
{
    char permissions[5], *line = NULL;
    FILE *maps = remote_maps_open(pid);
    if (!maps)
        return 0;
    uint64_t table = 0, start, end;
    for (size_t room = 0; !table && getline(&line, &room, maps) > 0;)
        if (strstr(line, HEAP_LIBRARY_NAME) &&
            sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s", &start, &end, permissions) == 3 &&
            permissions[1] == 'w')
            table = search_for_locator(pid, start, end);
    free(line);
    fclose(maps);
    return table;
}
