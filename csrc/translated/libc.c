/* The few functions of the C library that the model calls. The real ones use vector registers and
 * thread-local storage, which belong to the program. These are private to this library. */
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

enum { MAX_ERRNO = 4095 };

/* The model only saves and restores errno, so all threads can share one. */
int *__errno_location(void)
{
    static int shared_errno;
    return &shared_errno;
}

static long or_minus_one(long result) { return result < 0 && result >= -MAX_ERRNO ? -1 : result; }

long syscall(long number, ...)
{
    uint64_t arguments[5];
    va_list rest;
    va_start(rest, number);
    for (size_t index = 0; index < ARRAY_LENGTH(arguments); index++)
        arguments[index] = va_arg(rest, uint64_t);
    va_end(rest);
    return or_minus_one(raw_syscall6(number, arguments[0], arguments[1], arguments[2], arguments[3],
                                     arguments[4], 0));
}

#define CALL(name, ...) or_minus_one(RAW_SYSCALL(SYS_##name, __VA_ARGS__))

int close(int file) { return CALL(close, file); }
ssize_t read(int file, void *out, size_t size) { return CALL(read, file, out, size); }
off_t lseek(int file, off_t offset, int whence) { return CALL(lseek, file, offset, whence); }
ssize_t readlink(const char *path, char *out, size_t size)
{
    return CALL(readlink, path, out, size);
}
int munmap(void *start, size_t size) { return CALL(munmap, start, size); }
int munlock(const void *start, size_t size) { return CALL(munlock, start, size); }
int madvise(void *start, size_t size, int advice) { return CALL(madvise, start, size, advice); }
pid_t getpid(void) { return CALL(getpid, 0); }
pid_t getppid(void) { return CALL(getppid, 0); }
int getpagesize(void) { return MIN_PAGE_BYTES; }

void *mmap(void *hint, size_t size, int rights, int flags, int file, off_t offset)
{
    long result = raw_syscall6(SYS_mmap, (uintptr_t)hint, size, rights, flags, file, offset);
    return (void *)or_minus_one(result);
}

void *mremap(void *start, size_t size, size_t new_size, int flags, ...)
{
    return (void *)CALL(mremap, start, size, new_size, flags);
}

int sched_getcpu(void)
{
    unsigned cpu = 0;
    return CALL(getcpu, &cpu) ? -1 : (int)cpu;
}

void *memcpy(void *to, const void *from, size_t size)
{
    void *next = to;
    __asm__ volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(size) : : "memory");
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    if ((uintptr_t)to - (uintptr_t)from >= size)
        return memcpy(to, from, size);
    while (size--)
        ((volatile char *)to)[size] = ((const char *)from)[size];
    return to;
}

void *memset(void *to, int value, size_t size)
{
    void *next = to;
    __asm__ volatile("rep stosb" : "+D"(next), "+c"(size) : "a"(value) : "memory");
    return to;
}

int memcmp(const void *first, const void *second, size_t size)
{
    const unsigned char *one = first, *other = second;
    for (size_t at = 0; at < size; at++)
        if (one[at] != other[at])
            return one[at] - other[at];
    return 0;
}

/* clang calls this for a memcmp that is only compared with 0. */
int bcmp(const void *first, const void *second, size_t size) __attribute__((alias("memcmp")));

size_t strlen(const char *text)
{
    size_t length = 0;
    while (((const volatile char *)text)[length]) /* or the compiler would call strlen */
        length++;
    return length;
}

char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }

char *stpcpy(char *to, const char *from)
{
    size_t length = strlen(from);
    return (char *)memcpy(to, from, length + 1) + length;
}

int strncmp(const char *one, const char *other, size_t size)
{
    for (; size; size--, one++, other++)
        if (*one != *other || !*one)
            return (unsigned char)*one - (unsigned char)*other;
    return 0;
}

int strcmp(const char *one, const char *other) { return strncmp(one, other, SIZE_MAX); }

char *strchr(const char *text, int letter)
{
    while (*text && *text != letter)
        text++;
    return *text == letter ? (char *)text : NULL;
}

char *strstr(const char *text, const char *part)
{
    for (size_t length = strlen(part); *text; text++)
        if (!strncmp(text, part, length))
            return (char *)text;
    return NULL;
}

/* It reads what /proc writes: no sign, no prefix, and small letters. */
unsigned long long strtoull(const char *text, char **end, int base)
{
    unsigned long long number = 0;
    while (*text == ' ' || *text == '\t')
        text++;
    for (;; text++) {
        int digit = *text >= 'a' ? *text - 'a' + 10 : *text <= '9' ? *text - '0' : -1;
        if (digit < 0 || digit >= base)
            break;
        number = number * base + digit;
    }
    *end = (char *)text;
    return number;
}
