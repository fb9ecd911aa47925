/* The compiler replaces each atomic operation with a call, so these must also carry it out. They
 * use the strongest order, which is right for any that is asked for. */
#include "hooks.h"

#define ORDER __ATOMIC_SEQ_CST
#define COUNT_ACCESS(op) access_quickly(CALL_SITE, (uintptr_t)place, sizeof *place, op)

#define UPDATE(bits, type, name, builtin)                                                          \
    EXPORT type __tsan_atomic##bits##_##name(volatile type *place, type value)                     \
    {                                                                                              \
        COUNT_ACCESS(READS | WRITES);                                                              \
        return __atomic_##builtin(place, value, ORDER);                                            \
    }

/* One that fails still takes the line. */
#define COMPARE(bits, type, name)                                                                  \
    EXPORT int __tsan_atomic##bits##_##name(volatile type *place, type *expected, type value)      \
    {                                                                                              \
        COUNT_ACCESS(READS | WRITES);                                                              \
        return __atomic_compare_exchange_n(place, expected, value, false, ORDER, ORDER);           \
    }

/* clang-format off */
#define ATOMICS(bits, type)                                                                     \
    EXPORT type __tsan_atomic##bits##_load(const volatile type *place)                          \
    {                                                                                           \
        COUNT_ACCESS(READS);                                                                    \
        return __atomic_load_n(place, ORDER);                                                   \
    }                                                                                           \
    EXPORT void __tsan_atomic##bits##_store(volatile type *place, type value)                   \
    {                                                                                           \
        COUNT_ACCESS(WRITES);                                                                   \
        __atomic_store_n(place, value, ORDER);                                                  \
    }                                                                                           \
    EXPORT type __tsan_atomic##bits##_compare_exchange_val(volatile type *place, type expected, \
                                                           type value)                          \
    {                                                                                           \
        COUNT_ACCESS(READS | WRITES);                                                           \
        __atomic_compare_exchange_n(place, &expected, value, false, ORDER, ORDER);              \
        return expected;                                                                        \
    }                                                                                           \
    COMPARE(bits, type, compare_exchange_strong) COMPARE(bits, type, compare_exchange_weak)     \
    UPDATE(bits, type, exchange, exchange_n) UPDATE(bits, type, fetch_nand, fetch_nand)         \
    UPDATE(bits, type, fetch_add, fetch_add) UPDATE(bits, type, fetch_sub, fetch_sub)           \
    UPDATE(bits, type, fetch_and, fetch_and) UPDATE(bits, type, fetch_or, fetch_or)             \
    UPDATE(bits, type, fetch_xor, fetch_xor)

ATOMICS(8, uint8_t)
ATOMICS(16, uint16_t)
ATOMICS(32, uint32_t)
ATOMICS(64, uint64_t)
ATOMICS(128, unsigned __int128)

/* gcc leaves this one call to libatomic for `omp atomic` on a floating-point number. */
#define LIBATOMIC(bytes, bits)                                               \
    EXPORT __typeof__(__tsan_atomic##bits##_compare_exchange_strong)         \
        __wrap___atomic_compare_exchange_##bytes                             \
        __attribute__((alias("__tsan_atomic" #bits "_compare_exchange_strong")));
LIBATOMIC(1, 8) LIBATOMIC(2, 16) LIBATOMIC(4, 32) LIBATOMIC(8, 64) LIBATOMIC(16, 128)

EXPORT void __tsan_atomic_thread_fence(void) { __atomic_thread_fence(ORDER); }
EXPORT void __tsan_atomic_signal_fence(void) {}
