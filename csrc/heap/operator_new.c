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

/* The operator that ours stands in for. It is looked up on first use. */
#define REAL_OPERATOR(known, name)                                                                 \
    ({                                                                                             \
        if (UNLIKELY(!LOAD(known)))                                                                \
            STORE_RELEASE(known, (__typeof__(known))find_operator(name));                          \
        LOAD(known);                                                                               \
    })

/* `alignment` is an expression, which may use the arguments. As with malloc, the tracking has a
 * function of its own. */
#define NEW(name, alignment)                                                                       \
    static new_operator *real##name;                                                               \
    NOINLINE static void *track##name(size_t size, uintptr_t second, uintptr_t third)              \
    {                                                                                              \
        void *block = REAL_OPERATOR(real##name, #name)(size, second, third);                       \
        return table.smallest_shift ? track_aligned(block, size, alignment) : block;               \
    }                                                                                              \
    EXPORT void *name(size_t size, uintptr_t second, uintptr_t third)                              \
    {                                                                                              \
        new_operator *real = LOAD(real##name);                                                     \
        return (real && is_skipped(size) ? real : track##name)(size, second, third);               \
    }

#define DELETE(name)                                                                               \
    static delete_operator *real##name;                                                            \
    NOINLINE static void forget##name(void *block, uintptr_t second, uintptr_t third)              \
    {                                                                                              \
        delete_operator *real = REAL_OPERATOR(real##name, #name);                                  \
        forget(block);                                                                             \
        real(block, second, third);                                                                \
    }                                                                                              \
    EXPORT void name(void *block, uintptr_t second, uintptr_t third)                               \
    {                                                                                              \
        delete_operator *real = LOAD_ACQUIRE(real##name);                                          \
        (real && !LOAD(has_other_operators) ? real : forget##name)(block, second, third);          \
    }

NEW(_Znwm, MALLOC_ALIGNMENT)
NEW(_Znam, MALLOC_ALIGNMENT)
NEW(_ZnwmRKSt9nothrow_t, MALLOC_ALIGNMENT)
NEW(_ZnamRKSt9nothrow_t, MALLOC_ALIGNMENT)
NEW(_ZnwmSt11align_val_t, second)
NEW(_ZnamSt11align_val_t, second)
NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, second)
NEW(_ZnamSt11align_val_tRKSt9nothrow_t, second)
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
