/* The macros and constants that all of hwcount's C shares. */
#pragma once
#include <stdint.h>

/* The libraries are built with hidden visibility, so a symbol is private unless it has this. */
#define EXPORT __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define UNUSED __attribute__((unused))
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
/* Reaching such a variable calls nothing, so it neither allocates nor upsets a signal handler. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof *(array))

/* Atomic operations on a plain variable. They are relaxed unless the name says otherwise. */
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define LOAD_ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE_RELEASE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define FETCH_INCREMENT(place) __atomic_fetch_add(&(place), 1, __ATOMIC_RELAXED)
/* This one acquires and releases. If it fails, `expected` gets the value that was there. */
#define COMPARE_AND_SWAP(place, expected, value)                                                   \
    __atomic_compare_exchange_n(&(place), &(expected), value, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
/* Keeps a thread's writes in order, as its own signal handlers see them. */
#define SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* Sets `functions.name` to the function that ours of that name stands in for. */
#define FIND_NEXT(functions, name)                                                                 \
    ((functions).name = (__typeof__((functions).name))dlsym(RTLD_NEXT, #name))

/* 2^64 over the golden ratio. The top bits of a product with it make a good hash. */
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

enum {
    MIN_PAGE_BYTES = 4096, /* on any supported machine */
    ADDRESS_BITS = 48,     /* of a user address */
};

/* Returns the address less any tag or pointer signature in its top bits. */
INLINE uint64_t without_tag(uint64_t address)
{
    return address << (64 - ADDRESS_BITS) >> (64 - ADDRESS_BITS);
}
