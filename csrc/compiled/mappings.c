/* The program's calls that map and unmap memory, which come here as those in wrappers.c do. */
#define _GNU_SOURCE
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "hooks.h"

static void note_remapped(uint64_t address, uint64_t size, bool shared)
{
    if (shared)
        counted_thread(); /* a thread must have begun to record the mapping */
    model_remapped(this_thread, address, size, shared);
}

EXPORT void *__wrap_mmap(void *hint, size_t size, int rights, int flags, int file, off_t offset)
{
    void *start = mmap(hint, size, rights, flags, file, offset);
    if (start != MAP_FAILED)
        note_remapped((uintptr_t)start, size, flags & MAP_SHARED);
    return start;
}

EXPORT __typeof__(__wrap_mmap) __wrap_mmap64 __attribute__((alias("__wrap_mmap")));

EXPORT int __wrap_munmap(void *start, size_t size)
{
    model_message(this_thread, HEAP_UNMAPPED, (uintptr_t)start, size);
    int result = munmap(start, size);
    note_remapped((uintptr_t)start, size, false);
    return result;
}

EXPORT void *__wrap_mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *target = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    void *start = mremap(old, old_size, size, flags, target);
    note_remapped((uintptr_t)old, 1, false);
    return start;
}

EXPORT void *__wrap_shmat(int segment, const void *hint, int flags)
{
    void *start = shmat(segment, hint, flags);
    if (start != MAP_FAILED)
        note_remapped((uintptr_t)start, 1, true);
    return start;
}

EXPORT int __wrap_shmdt(const void *start)
{
    int result = shmdt(start);
    note_remapped((uintptr_t)start, 1, false);
    return result;
}
