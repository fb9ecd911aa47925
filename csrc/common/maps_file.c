/* These are raw system calls, because a thread can be cancelled in the others. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "heap_table.h"
#include "maps_file.h"

bool maps_open(struct maps_file *maps)
{
    maps->saved_errno = errno;
    maps->at = maps->size = 0;
    /* The process's own list is empty once its first thread has ended. */
    maps->file = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    errno = maps->saved_errno;
    return maps->file >= 0;
}

bool maps_next(struct maps_file *maps, struct mapping *mapping)
{
    size_t length = 0;
    for (;;) {
        if (maps->at == maps->size) {
            maps->at = 0;
            maps->size = syscall(SYS_read, maps->file, maps->buffer, sizeof maps->buffer);
            if (maps->size <= 0)
                return false;
        }
        char letter = maps->buffer[maps->at++];
        if (letter == '\n')
            break;
        if (length < MAP_LINE_BYTES - 1)
            mapping->text[length++] = letter;
    }
    mapping->text[length] = 0;
    char *rest;
    mapping->start = strtoull(mapping->text, &rest, 16);
    mapping->end = strtoull(rest + 1, &rest, 16);
    mapping->shared = rest[strlen(" rwx")] == 's';
    return true;
}

void maps_close(struct maps_file *maps)
{
    syscall(SYS_close, maps->file);
    errno = maps->saved_errno;
}

enum code_owner owner_of_code(const struct mapping *mapping)
{
    if (strstr(mapping->text, HEAP_LIBRARY_NAME))
        return HEAP_LIBRARY_CODE;
    if (strstr(mapping->text, "/lib") && strstr(mapping->text, ".so"))
        return LIBRARY_CODE;
    return PROGRAM_CODE;
}
