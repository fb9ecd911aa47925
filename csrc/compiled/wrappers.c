/* Library functions whose accesses matter. `hwcount cc` has the linker send the program's calls
 * here; hwcount/sources/exact/compiler.py lists the same names. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "hooks.h"

#define COPY(name, function)                                                                       \
    EXPORT void *name(void *to, const void *from, size_t size)                                     \
    {                                                                                              \
        RANGE(from, size, READS);                                                                  \
        RANGE(to, size, WRITES);                                                                   \
        return function(to, from, size);                                                           \
    }

#define FILL(name)                                                                                 \
    EXPORT void *name(void *to, int value, size_t size)                                            \
    {                                                                                              \
        RANGE(to, size, WRITES);                                                                   \
        return memset(to, value, size);                                                            \
    }

/* A lock counts as one word, which each call updates. */
#define LOCK(name)                                                                                 \
    EXPORT int __wrap_##name(void *lock)                                                           \
    {                                                                                              \
        access_quickly(CALL_SITE, (uintptr_t)lock, 4, READS | WRITES);                             \
        return name(lock);                                                                         \
    }

/* Only a program that has an OpenMP runtime calls these. */
#define OPENMP_LOCK(name)                                                                          \
    __attribute__((weak)) int name(void *);                                                        \
    LOCK(name)

/* clang-format off */
COPY(__wrap_memcpy, memcpy) COPY(__wrap_memmove, memmove) FILL(__wrap_memset)
COPY(__tsan_memcpy, memcpy) COPY(__tsan_memmove, memmove) FILL(__tsan_memset)
LOCK(pthread_mutex_lock) LOCK(pthread_mutex_trylock) LOCK(pthread_mutex_unlock)
LOCK(pthread_spin_lock) LOCK(pthread_spin_trylock) LOCK(pthread_spin_unlock)
LOCK(pthread_rwlock_rdlock) LOCK(pthread_rwlock_wrlock) LOCK(pthread_rwlock_unlock)
LOCK(pthread_rwlock_tryrdlock) LOCK(pthread_rwlock_trywrlock)
OPENMP_LOCK(omp_set_lock) OPENMP_LOCK(omp_unset_lock) OPENMP_LOCK(omp_test_lock)
    /* clang-format on */

    EXPORT int __wrap_munmap(void *start, size_t size)
{
    model_message(HEAP_UNMAPPED, (uintptr_t)start, size);
    return munmap(start, size);
}
