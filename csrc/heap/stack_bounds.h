/* How much may be read above the allocator's caller. A thread's own stack stays mapped up to its
 * top. A coroutine's or a signal handler's may end at any page, and what lies behind it may go. */
#pragma once
#include <stdbool.h>

#include "../common/compiler.h"
#include "../common/heap_records.h"

/* Nothing is read further than this from the stack pointer. */
enum { WINDOW_WORDS = HEAP_SNAPSHOT_BYTES / sizeof(uint64_t) };

#pragma GCC visibility push(hidden)
/* Where the C library keeps a thread's id, from its thread pointer. */
extern intptr_t thread_id_offset;

/* Call it on the main thread. */
void start_stack_bounds(void);
/* Whether this thread can read the whole window, now and whenever it has this stack pointer. */
bool window_stays_readable(const uint64_t *stack);
/* How many words of the window can be read now. */
unsigned readable_words(const uint64_t *stack);
/* As readable_words, but for every call. Once asking the kernel has cost too much, it gives up. */
unsigned words_to_match(const uint64_t *stack);
#pragma GCC visibility pop

INLINE unsigned words_in_page(const uint64_t *stack)
{
    return (MIN_PAGE_BYTES - (uintptr_t)stack % MIN_PAGE_BYTES) / sizeof *stack;
}

/* Older compilers lack __builtin_thread_pointer on x86-64. */
INLINE uint64_t thread_pointer(void)
{
#ifdef __x86_64__
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
#else
    return (uintptr_t)__builtin_thread_pointer();
#endif
}

/* A later thread may have the same pointer and a smaller stack, so only this tells them apart. */
INLINE uint32_t thread_id(void) { return *(uint32_t *)(thread_pointer() + thread_id_offset); }
