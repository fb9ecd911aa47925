/* The memory that hwcount's libraries take inside a program. It is large and mostly untouched, so
 * it must stay out of the program's mlockall: locking it would fill it, or use up `ulimit -l`. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* locking.c knows our anonymous memory by this pair of flags, which no program has a use for. */
static inline void mark_own_memory(void *start, size_t size)
{
    madvise(start, size, MADV_DONTDUMP);
    madvise(start, size, MADV_RANDOM);
}

static inline void mark_own_variables(void)
{
    extern char __bss_start[] __attribute__((visibility("hidden")));
    extern char _end[] __attribute__((visibility("hidden")));
    uintptr_t page = getpagesize();
    uintptr_t start = ((uintptr_t)__bss_start + page - 1) & -page;
    if (start < (uintptr_t)_end)
        mark_own_memory((void *)start, (uintptr_t)_end - start);
}

/* Maps the start of `file`, shared, or private zeros if that is -1. Returns NULL on failure.
 * After mlockall(MCL_FUTURE) each new mapping is locked, but one that has been unlocked can still
 * grow. So this first maps one page, to see whether it is locked. */
static inline void *map_own_memory(size_t size, int file)
{
    int flags = MAP_NORESERVE | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
    size_t page = getpagesize();
    void *memory, *first = mmap(NULL, page, PROT_READ | PROT_WRITE, flags, file, 0);
    if (first == MAP_FAILED)
        return NULL;
    int is_locked = madvise(first, page, MADV_DONTNEED); /* only a locked page refuses this */
    if (is_locked && !munlock(first, page)) {
        memory = mremap(first, page, size, MREMAP_MAYMOVE);
        if (memory == MAP_FAILED)
            munmap(first, page);
    } else {
        munmap(first, page);
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0);
    }
    if (memory == MAP_FAILED)
        return NULL;
    mark_own_memory(memory, size);
    return memory;
}
