/* Loops whose counts are known, for `hwcount doctor --check`. They are assembly, so that no
 * compiler changes them. hwcount/checking/expectations.py says what one round of each counts. */
#define _GNU_SOURCE
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../common/compiler.h"
#include "cache_flush.h"
#include "known_work.h"

#if defined(__x86_64__)
#define LOOP(body) ".p2align 5\n1:\n" body "\ndec %[rounds]\njnz 1b"
#define MIX                                                                                        \
    "mov (%[words]), %%rax\n mov 8(%[words]), %%rdx\n"                                             \
    "mov %[rounds], 16(%[words])\n test %[rounds], %[rounds]\n"                                    \
    "jz 2f\n jmp 2f\n ud2\n 2:"
#define ADDITIONS ".rept 32\n add %[rounds], %[state]\n .endr"
#define COIN                                                                                       \
    "mov %[state], %%rax\n shl $13, %%rax\n xor %%rax, %[state]\n"                                 \
    "mov %[state], %%rax\n shr $7, %%rax\n xor %%rax, %[state]\n"                                  \
    "mov %[state], %%rax\n shl $17, %%rax\n xor %%rax, %[state]\n"                                 \
    "js 2f\n nop\n 2:"
#define ZEROES "pxor %%xmm0, %%xmm0\n pxor %%xmm1, %%xmm1\n pxor %%xmm2, %%xmm2\n"
#define SCALARS "addsd %%xmm0, %%xmm0\n addsd %%xmm1, %%xmm1\n addss %%xmm2, %%xmm2"
#define VECTORS "addpd %%xmm0, %%xmm0\n addps %%xmm1, %%xmm1\n addps %%xmm2, %%xmm2"
#define CHASE "mov (%[state]), %[state]"
#define SCRATCH "rax", "rdx", "xmm0", "xmm1", "xmm2"
#else
#define LOOP(body) ".p2align 5\n1:\n" body "\nsubs %[rounds], %[rounds], #1\nb.ne 1b"
#define MIX                                                                                        \
    "ldr x9, [%[words]]\n ldr x10, [%[words], #32]\n"                                              \
    "str %[rounds], [%[words], #16]\n cmp %[rounds], #0\n"                                         \
    "b.eq 2f\n b 2f\n brk #0\n 2:"
#define ADDITIONS ".rept 32\n add %[state], %[state], %[rounds]\n .endr"
#define COIN                                                                                       \
    "eor %[state], %[state], %[state], lsl #13\n"                                                  \
    "eor %[state], %[state], %[state], lsr #7\n"                                                   \
    "eor %[state], %[state], %[state], lsl #17\n"                                                  \
    "tbnz %[state], #63, 2f\n nop\n 2:"
#define ZEROES "movi v0.2d, #0\n movi v1.2d, #0\n movi v2.2d, #0\n"
#define SCALARS "fadd d0, d0, d0\n fadd d1, d1, d1\n fadd s2, s2, s2"
#define VECTORS "fadd v0.2d, v0.2d, v0.2d\n fadd v1.4s, v1.4s, v1.4s\n fadd v2.4s, v2.4s, v2.4s"
#define CHASE "ldr %[state], [%[state]]"
#define SCRATCH "x9", "x10", "v0", "v1", "v2"
#endif

#define RUN(text)                                                                                  \
    __asm__ volatile(text                                                                          \
                     : [rounds] "+&r"(rounds), [state] "+&r"(state)                                \
                     : [words] "r"(words)                                                          \
                     : SCRATCH, "cc", "memory")

static int touch_new_pages(uint64_t pages)
{
    size_t page = getpagesize(), size = pages * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -errno;
    madvise(memory, size, MADV_NOHUGEPAGE); /* it fails only where there are no huge pages */
    for (size_t offset = 0; offset < size; offset += page)
        ((volatile char *)memory)[offset] = 1;
    munmap(memory, size);
    return 0;
}

/* It is exported so that a command can call it through ctypes. */
EXPORT NOINLINE int hwc_known_loop(int loop, uint64_t rounds)
{
    uint64_t words[8] = {0}, state = UINT64_C(0x9e3779b97f4a7c15);
    if (!rounds)
        return 0;
    switch (loop) {
    case HWC_LOOP_MIX: RUN(LOOP(MIX)); return 0;
    case HWC_LOOP_ADDITIONS: RUN(LOOP(ADDITIONS)); return 0;
    case HWC_LOOP_COIN: RUN(LOOP(COIN)); return 0;
    case HWC_LOOP_SCALARS: RUN(ZEROES LOOP(SCALARS)); return 0;
    case HWC_LOOP_VECTORS: RUN(ZEROES LOOP(VECTORS)); return 0;
    case HWC_LOOP_PAGES: return touch_new_pages(rounds);
    }
    return -EINVAL;
}

void *hwc_chase(void *state, uint64_t rounds)
{
    void *words = NULL;
    if (rounds)
        RUN(LOOP(CHASE));
    return state;
}

void hwc_flush(char *memory, size_t size, size_t stride)
{
    wait_for_flushes();
    for (size_t offset = 0; offset < size; offset += stride)
        flush_line(memory + offset);
    wait_for_flushes();
}
