/* Reading a file of /proc line by line, with no malloc and no point of cancellation. */
#pragma once
#include <fcntl.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

struct lines {
    long file, filled, at;
    char buffer[1024];
    char line[512]; /* a longer one is cut short */
};

static inline bool lines_open(struct lines *lines, const char *path)
{
    lines->file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    lines->filled = lines->at = 0;
    return lines->file >= 0;
}

static inline void lines_close(struct lines *lines) { syscall(SYS_close, lines->file); }

static inline bool lines_next(struct lines *lines)
{
    for (size_t length = 0;;) {
        if (lines->at >= lines->filled) {
            lines->filled = syscall(SYS_read, lines->file, lines->buffer, sizeof lines->buffer);
            lines->at = 0;
            if (lines->filled <= 0)
                return false;
        }
        char letter = lines->buffer[lines->at++];
        if (letter == '\n') {
            lines->line[length] = 0;
            return true;
        }
        if (length < sizeof lines->line - 1)
            lines->line[length++] = letter;
    }
}
