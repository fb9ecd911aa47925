/* The calls that a compiler puts before each access when it is asked for the thread sanitizer. */
#ifndef __clang__
/* The hooks end in a jump, so no walk of the stack passes through them. */
#pragma GCC optimize("omit-frame-pointer")
#endif
#include <stdlib.h>

#include "hooks.h"

EXPORT void __tsan_init(void)
{
    follows_frames = true;
    if (!getenv(EMULATED_VARIABLE)) /* or each access would count twice */
        model_start();
}

/* The preloaded heap library calls this, if the program has it. */
EXPORT void hwcount_heap_message(enum heap_message message, uint64_t address, uint64_t size)
{
    model_message(this_thread, message, address, size);
}

#define HOOK(name, size, op)                                                                       \
    EXPORT void __tsan_##name##size(void *address)                                                 \
    {                                                                                              \
        access_quickly(CALL_SITE, (uintptr_t)address, size, op);                                   \
    }
#define HOOKS(name, op)                                                                            \
    HOOK(name, 1, op) HOOK(name, 2, op) HOOK(name, 4, op) HOOK(name, 8, op) HOOK(name, 16, op)

/* clang-format off */
HOOKS(read, READS)
HOOKS(write, WRITES)
HOOKS(unaligned_read, READS)
HOOKS(unaligned_write, WRITES)

EXPORT void __tsan_read_range(void *address, size_t size) { COUNT_RANGE(address, size, READS); }
EXPORT void __tsan_write_range(void *address, size_t size) { COUNT_RANGE(address, size, WRITES); }
EXPORT void __tsan_vptr_read(void **address) { COUNT_RANGE(address, 8, READS); }
EXPORT void __tsan_vptr_update(void **address) { COUNT_RANGE(address, 8, WRITES); }

/* Libraries that see the sanitizer switched on tell it about their synchronisation. */
#define IGNORED(name) EXPORT void __tsan_##name(void) {}
IGNORED(func_entry) IGNORED(func_exit) IGNORED(acquire) IGNORED(release)
IGNORED(mutex_create) IGNORED(mutex_destroy) IGNORED(mutex_pre_lock) IGNORED(mutex_post_lock)
IGNORED(mutex_pre_unlock) IGNORED(mutex_post_unlock) IGNORED(mutex_pre_signal)
IGNORED(mutex_post_signal) IGNORED(mutex_pre_divert) IGNORED(mutex_post_divert)
IGNORED(ignore_thread_begin) IGNORED(ignore_thread_end)
