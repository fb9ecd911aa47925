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
    if (!strcmp(name, "_Znwm"))
        STORE(wrapped_new, (uintptr_t)found);
    return found;
}

/* The operator that ours stands in for. It is looked up on first use. */
#define REAL_OPERATOR(type, name)                                                                  \
    ({                                                                                             \
        static type *known;                                                                        \
        type *found = LOAD(known);                                                                 \
        if (UNLIKELY(!found)) {                                                                    \
            found = (type *)find_operator(#name);                                                  \
            STORE(known, found);                                                                   \
        }                                                                                          \
        found;                                                                                     \
    })

/* `alignment` is an expression, which may use the arguments. */
#define NEW(name, alignment)                                                                       \
    EXPORT void *name(size_t size, uintptr_t second, uintptr_t third)                              \
    {                                                                                              \
        new_operator *next = REAL_OPERATOR(new_operator, name);                                    \
        if (is_skipped(size))                                                                      \
            return next(size, second, third);                                                      \
        void *block = next(size, second, third);                                                   \
        return table.smallest_shift ? track_aligned(block, size, alignment) : block;               \
    }

/* Not every operator delete goes on to free. */
#define DELETE(name)                                                                               \
    EXPORT void name(void *block, uintptr_t second, uintptr_t third)                               \
    {                                                                                              \
        delete_operator *next = REAL_OPERATOR(delete_operator, name);                              \
        forget(block);                                                                             \
        next(block, second, third);                                                                \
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
