/* Functions that are written at run time. */
#pragma once
#include "cases.h"

enum { RWX = PROT_READ | PROT_WRITE | PROT_EXEC };

static inline void write_function(unsigned char *code, int result)
{
    code[0] = 0xb8; /* mov $result, %eax */
    memcpy(code + 1, &result, sizeof result);
    code[5] = 0xc3; /* ret */
    __asm__ volatile("" ::: "memory");
}

static inline int call(void *code) { return ((int (*)(void))code)(); }

/* It keeps the translator busy, and the thread waiting for it. */
static inline void run_new_code(int count)
{
    unsigned char *code = map_pages(1, RWX);
    for (int turn = 0; turn < count; turn++) {
        write_function(code, turn);
        CHECK(call(code) == turn);
    }
    munmap(code, PAGE);
}
