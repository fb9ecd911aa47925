/* C++'s operators new and delete, under their mangled names. Wrapping them gives the caller of
 * `new` rather than the caller of malloc, and sees allocators such as jemalloc whose `new` never
 * calls malloc. Only C++ programs get this file: elsewhere a plug-in may bring a pair of its own,
 * which ours would hide. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "track.h"

/* Every form takes the size or the block, and then up to two words that we only pass on. */
typedef void *new_operator(size_t, uintptr_t, uintptr_t);
typedef void delete_operator(void *, uintptr_t, uintptr_t);

/* The C++ runtime's operator delete goes on to free, which forgets the block. Another may not. */
static bool has_other_operators;

/* A child in another language inherits this library, and may load C++ code later on. */
static void *find_operator(const char *name)
{
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
    void *found = dlsym(RTLD_NEXT, name);
    for (size_t index = 0; !found && index < ARRAY_LENGTH(runtimes); index++) {
        void *runtime = dlopen(runtimes[index], RTLD_LAZY);
        found = runtime ? dlsym(runtime, name) : NULL;
    }
    if (!found)
        abort();
    if (!same_library(found, dlsym(RTLD_NEXT, "_ZSt9terminatev")))
        STORE(has_other_operators, true);
    if (!strcmp(name, "_Znwm"))
        STORE(wrapped_new, (uintptr_t)found);
    return found;
}

/* The operator may have gone on to another function of ours, which has entered the block already.
 * That entry is simply overwritten, unless it has another size. */
INLINE void *track_new(void *block, size_t size, size_t alignment, uint32_t site)
{
    if (UNLIKELY(!table.smallest_shift)) /* another allocator's new may come before any malloc */
        return block;
    if (UNLIKELY(alignment != MALLOC_ALIGNMENT || LOAD(has_other_operators)))
        drop_entry(block);
    return track(block, size, alignment, site);
}

/* `real` is the operator that ours stands in for. It is looked up on first use. `alignment` is an
 * expression, which may use the arguments. The rest are the two words to pass on, with 0 for one
 * that this form lacks, which frees its register. As with malloc, the tracking has functions of its
 * own. */
#define NEW(name, alignment, ...)                                                                  \
    static new_operator first##name, *real##name = first##name;                                    \
    static void *first##name(size_t size, uintptr_t second, uintptr_t third)                       \
    {                                                                                              \
        STORE_RELEASE(real##name, (new_operator *)find_operator(#name));                           \
        return LOAD(real##name)(size, second, third);                                              \
    }                                                                                              \
    NOINLINE static void *track##name(size_t size, UNUSED uintptr_t second,                        \
                                      UNUSED uintptr_t third, uint32_t site)                       \
    {                                                                                              \
        return track_new(LOAD_ACQUIRE(real##name)(size, __VA_ARGS__), size, alignment, site);      \
    }                                                                                              \
    EXPORT void *name(size_t size, UNUSED uintptr_t second, UNUSED uintptr_t third)                \
    {                                                                                              \
        uint32_t site = site_by_shortcut(size, alignment);                                         \
        if (site == SKIPPED_SITE)                                                                  \
            return LOAD_ACQUIRE(real##name)(size, __VA_ARGS__);                                    \
        return track##name(size, __VA_ARGS__, site);                                               \
    }

#define DELETE(name)                                                                               \
    static delete_operator first##name, *real##name, *chosen##name = first##name;                  \
    static void forget##name(void *block, uintptr_t second, uintptr_t third)                       \
    {                                                                                              \
        forget(block);                                                                             \
        LOAD(real##name)(block, second, third);                                                    \
    }                                                                                              \
    static void first##name(void *block, uintptr_t second, uintptr_t third)                        \
    {                                                                                              \
        delete_operator *real = (delete_operator *)find_operator(#name);                           \
        STORE(real##name, real);                                                                   \
        STORE_RELEASE(chosen##name, LOAD(has_other_operators) ? forget##name : real);              \
        forget##name(block, second, third);                                                        \
    }                                                                                              \
    EXPORT void name(void *block, uintptr_t second, uintptr_t third)                               \
    {                                                                                              \
        LOAD_ACQUIRE(chosen##name)(block, second, third);                                          \
    }

NEW(_Znwm, MALLOC_ALIGNMENT, 0, 0)
NEW(_Znam, MALLOC_ALIGNMENT, 0, 0)
NEW(_ZnwmRKSt9nothrow_t, MALLOC_ALIGNMENT, second, 0)
NEW(_ZnamRKSt9nothrow_t, MALLOC_ALIGNMENT, second, 0)
NEW(_ZnwmSt11align_val_t, second, second, 0)
NEW(_ZnamSt11align_val_t, second, second, 0)
NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, second, second, third)
NEW(_ZnamSt11align_val_tRKSt9nothrow_t, second, second, third)
DELETE(_ZdlPv)
DELETE(_ZdaPv)
DELETE(_ZdlPvm)
DELETE(_ZdaPvm)
DELETE(_ZdlPvRKSt9nothrow_t)
DELETE(_ZdaPvRKSt9nothrow_t)
DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)
DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)
DELETE(_ZdlPvSt11align_val_t)
DELETE(_ZdaPvSt11align_val_t)
DELETE(_ZdlPvmSt11align_val_t)
DELETE(_ZdaPvmSt11align_val_t)
