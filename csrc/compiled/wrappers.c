/* Library functions whose accesses matter. `hwcount cc` has the linker send the program's calls
 * here; hwcount/cache_model/compiler.py lists the same names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <threads.h>

#include "hooks.h"

#define COPY(name, function)                                                                       \
    EXPORT void *name(void *to, const void *from, size_t size)                                     \
    {                                                                                              \
        COUNT_RANGE(from, size, READS);                                                            \
        COUNT_RANGE(to, size, WRITES);                                                             \
        return function(to, from, size);                                                           \
    }

#define FILL(name)                                                                                 \
    EXPORT void *name(void *to, int value, size_t size)                                            \
    {                                                                                              \
        COUNT_RANGE(to, size, WRITES);                                                             \
        return memset(to, value, size);                                                            \
    }

/* A lock counts as one word, which each call updates. */
#define COUNT_LOCK(lock) access_quickly(CALL_SITE, (uintptr_t)lock, 4, READS | WRITES)
#define LOCK(name)                                                                                 \
    EXPORT int __wrap_##name(void *lock)                                                           \
    {                                                                                              \
        COUNT_LOCK(lock);                                                                          \
        return name(lock);                                                                         \
    }

EXPORT int __wrap_pthread_mutex_timedlock(pthread_mutex_t *lock, const struct timespec *deadline)
{
    COUNT_LOCK(lock);
    return pthread_mutex_timedlock(lock, deadline);
}

/* A signal handler that jumps out of the model must not leave it locked. */
#define JUMP(name)                                                                                 \
    EXPORT void __wrap_##name(jmp_buf place, int value)                                            \
    {                                                                                              \
        abandon_access();                                                                          \
        name(place, value);                                                                        \
    }

typedef int lock_function(void *);

/* The caller stays open, and so does the library that has the function. */
static lock_function *look_up_from(uintptr_t caller, const char *name)
{
    Dl_info info;
    return dladdr((void *)caller, &info)
               ? dlsym(dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name)
               : dlsym(RTLD_DEFAULT, name);
}

/* The weak symbol is null if the OpenMP runtime came later than this one, with a plug-in. */
#define OPENMP_LOCK(name)                                                                          \
    __attribute__((weak)) lock_function name;                                                      \
    EXPORT int __wrap_##name(void *lock)                                                           \
    {                                                                                              \
        static lock_function *late;                                                                \
        if (!name && !LOAD(late))                                                                  \
            STORE(late, look_up_from(CALL_SITE, #name));                                           \
        COUNT_LOCK(lock);                                                                          \
        return (name ?: LOAD(late))(lock);                                                         \
    }

/* clang-format off */
COPY(__wrap_memcpy, memcpy) COPY(__wrap_memmove, memmove) FILL(__wrap_memset)
COPY(__tsan_memcpy, memcpy) COPY(__tsan_memmove, memmove) FILL(__tsan_memset)
LOCK(pthread_mutex_lock) LOCK(pthread_mutex_trylock) LOCK(pthread_mutex_unlock)
LOCK(pthread_spin_lock) LOCK(pthread_spin_trylock) LOCK(pthread_spin_unlock)
LOCK(pthread_rwlock_rdlock) LOCK(pthread_rwlock_wrlock) LOCK(pthread_rwlock_unlock)
LOCK(pthread_rwlock_tryrdlock) LOCK(pthread_rwlock_trywrlock)
LOCK(mtx_lock) LOCK(mtx_trylock) LOCK(mtx_unlock)
JUMP(longjmp) JUMP(_longjmp) JUMP(siglongjmp)
OPENMP_LOCK(omp_set_lock) OPENMP_LOCK(omp_unset_lock) OPENMP_LOCK(omp_test_lock)
OPENMP_LOCK(omp_set_lock_) OPENMP_LOCK(omp_unset_lock_) OPENMP_LOCK(omp_test_lock_) /* Fortran's */
