/* Evicting lines from every cache. */
#pragma once

#ifdef __x86_64__
static inline void flush_line(volatile char *line)
{
    __asm__ volatile("clflush (%0)" : : "r"(line) : "memory");
}

static inline void wait_for_flushes(void) { __asm__ volatile("mfence" : : : "memory"); }
#else
static inline void flush_line(volatile char *line)
{
    __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
}

static inline void wait_for_flushes(void) { __asm__ volatile("dsb sy" : : : "memory"); }
#endif
