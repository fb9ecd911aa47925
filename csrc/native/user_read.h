/* Reading a hardware counter from the event's own page, as <linux/perf_event.h> describes. */
#pragma once
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
static inline uint64_t read_ticks(void) { return __builtin_ia32_rdtsc(); }

static inline bool read_counter(uint32_t number, uint64_t *value)
{
    *value = __builtin_ia32_rdpmc(number);
    return true;
}
#elif defined(__aarch64__)
static inline uint64_t read_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

/* The register is part of the instruction, hence a case for each. */
#define READ_REGISTER(number, name) \
    case number: __asm__ volatile("mrs %0, " name : "=r"(*value)); return true;
#define GENERAL(n) READ_REGISTER(n, "pmevcntr" #n "_el0")
#define TEN(tens)                                                                        \
    GENERAL(tens##0) GENERAL(tens##1) GENERAL(tens##2) GENERAL(tens##3) GENERAL(tens##4) \
    GENERAL(tens##5) GENERAL(tens##6) GENERAL(tens##7) GENERAL(tens##8) GENERAL(tens##9)

static inline bool read_counter(uint32_t number, uint64_t *value)
{
    switch (number) {
        TEN() TEN(1) TEN(2) GENERAL(30) READ_REGISTER(31, "pmccntr_el0")
    }
    return false;
}
#else
#error "hwcount supports x86-64 and aarch64"
#endif

/* Headers before Linux 5.9 lack cap_user_time_short, time_cycles and time_mask. A build with them
 * may still run on a later kernel, so the fields are found by their place. */
enum { CAP_USER_TIME_SHORT = 1 << 5, TIME_CYCLES_WORD = 10 };

static inline uint64_t since_last_update(const volatile struct perf_event_mmap_page *page)
{
    uint64_t ticks = read_ticks(), shift = page->time_shift, factor = page->time_mult;
    if (page->capabilities & CAP_USER_TIME_SHORT) {
        const volatile uint64_t *clock = (const volatile uint64_t *)page + TIME_CYCLES_WORD;
        uint64_t cycles = clock[0], mask = clock[1];
        ticks = cycles + ((ticks - cycles) & mask);
    }
    uint64_t low = ticks & ((UINT64_C(1) << shift) - 1);
    return page->time_offset + (ticks >> shift) * factor + (low * factor >> shift);
}

/* Fills in the count, the time enabled and the time running. Returns false if only read() can. */
static inline bool read_in_user_space(const volatile struct perf_event_mmap_page *page,
                                      uint64_t out[3])
{
    uint32_t lock;
    do {
        lock = page->lock;
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        uint64_t enabled = page->time_enabled, running = page->time_running, value;
        uint32_t index = page->index, unused_bits = 64 - page->pmc_width;
        /* Stale times are harmless while the event has never been off its counter. */
        if (!page->cap_user_rdpmc || !index || (!page->cap_user_time && enabled != running) ||
            !read_counter(index - 1, &value))
            return false;
        uint64_t passed = page->cap_user_time ? since_last_update(page) : 0;
        out[0] = page->offset + ((int64_t)(value << unused_bits) >> unused_bits);
        out[1] = enabled + passed;
        out[2] = running + passed;
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
    } while (page->lock != lock);
    return true;
}
