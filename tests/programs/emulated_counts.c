/* emulated_counts MODE TURNS: work whose counts are known, for x86-64 and aarch64. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../csrc/counts/calls.h"
#ifdef WITH_REGIONS
#include <hwcount.h>
#endif

enum { LINE = 64, HANDED_LINES = 256, COPIED_LINES = 64 };
static _Alignas(4096) char memory[8 << 20];
static long turns;

/* Each turn has 2 loads, 1 store and 3 branches, 7 DP operations and 4 SP ones. One branch is
 * unconditional, and one is taken in every fourth turn. There are 11 instructions on x86-64, and 12
 * on aarch64. */
__attribute__((noinline)) static void mix(long count)
{
#ifdef __x86_64__
    __asm__ volatile("vzeroall\n"
                     "1: movupd (%1), %%xmm0\n"
                     "addsd 16(%1), %%xmm1\n"
                     "vfmadd231pd %%xmm0, %%xmm0, %%xmm2\n"
                     "mulpd %%xmm0, %%xmm3\n"
                     "addps %%xmm0, %%xmm4\n"
                     "movupd %%xmm2, 32(%1)\n"
                     "test $3, %0\n"
                     "jz 2f\n"
                     "jmp 3f\n"
                     "2: jmp 3f\n"
                     "3: dec %0\n"
                     "jnz 1b"
                     : "+r"(count)
                     : "r"(memory)
                     : "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7");
#else
    __asm__ volatile("1: ld1 {v0.2d, v1.2d}, [%1]\n"
                     "ldp q2, q3, [%1]\n"
                     "fadd d1, d1, d0\n"
                     "fmla v2.2d, v0.2d, v0.2d\n"
                     "fmul v3.2d, v3.2d, v0.2d\n"
                     "fadd v0.4s, v0.4s, v0.4s\n"
                     "stp q2, q3, [%1, 32]\n"
                     "tst %0, 3\n"
                     "b.eq 2f\n"
                     "b 3f\n"
                     "2: b 3f\n"
                     "3: sub %0, %0, 1\n"
                     "cbnz %0, 1b"
                     : "+r"(count)
                     : "r"(memory)
                     : "memory", "cc", "v0", "v1", "v2", "v3");
#endif
}

static void *mix_in_thread(void *count)
{
    mix((long)count);
    return NULL;
}

/* It loads from the first 256 KiB, which fit in L2, and then stores to the last 4 MiB. */
static void sweep(void)
{
    volatile char *bytes = memory;
    for (long turn = 0; turn < 16 * turns; turn++)
        for (long at = 0; at < 256 << 10; at += LINE / 2)
            (void)bytes[at];
    for (long turn = 0; turn < turns; turn++)
        for (long at = 4 << 20; at < 8 << 20; at += LINE / 2)
            bytes[at] = 1;
}

static sem_t may_go[2];

/* The two threads update each line in turn: the even ones plainly, the odd ones atomically. */
static void *hand_over(void *own)
{
    for (long turn = 0; turn < turns; turn++) {
        sem_wait(&may_go[(long)own]);
        for (long line = 0; line < HANDED_LINES; line += 2) {
            ++*(volatile long *)(memory + line * LINE);
            __atomic_fetch_add((long *)(memory + (line + 1) * LINE), 1, __ATOMIC_RELAXED);
        }
        sem_post(&may_go[!own]);
    }
    return NULL;
}

#ifdef __x86_64__
static void copy_strings(void)
{
    for (long turn = 0; turn < turns; turn++) {
        char *from = memory, *to = memory + 2 * COPIED_LINES * LINE;
        long count = COPIED_LINES * LINE / 8;
        __asm__ volatile("rep movsq" : "+S"(from), "+D"(to), "+c"(count) : : "memory");
    }
}

/* Each turn gathers 4 elements. */
static void gather(void)
{
    for (long turn = 0; turn < turns; turn++)
        __asm__ volatile("vpxor %%ymm0, %%ymm0, %%ymm0\n"
                         "vpcmpeqd %%ymm1, %%ymm1, %%ymm1\n"
                         "vpgatherqq %%ymm1, (%0, %%ymm0), %%ymm2"
                         :
                         : "r"(memory)
                         : "xmm0", "xmm1", "xmm2");
}

/* Each turn has 4 instructions, and the second lies in two pages. */
__attribute__((noinline)) static void cross_pages(long count)
{
    __asm__ volatile("jmp 1f\n"
                     ".balign 4096\n"
                     ".skip 4091\n"
                     "1: nop\n"
                     "movabs $0x1122334455667788, %%rax\n"
                     "dec %0\n"
                     "jnz 1b"
                     : "+r"(count)
                     :
                     : "rax");
}
#else
/* Each turn loads a new line, and makes 4 DP operations if a vector has 128 bits. */
static void use_sve(void)
{
    for (long turn = 0; turn < turns; turn++)
        __asm__ volatile(".arch_extension sve\n"
                         "ptrue p0.d\n"
                         "ld1d z0.d, p0/z, [%0]\n"
                         "fmla z0.d, p0/m, z0.d, z0.d"
                         :
                         : "r"(memory + turn * LINE % sizeof memory)
                         : "v0");
}
#endif

static uint64_t dp_operations(enum model_request request)
{
    uint64_t counts[COUNT_KINDS] = {0};
    struct model_call reading = {.request = MODEL_READ, .counts = counts};
    ASK_MODEL(&reading);
    ASK_MODEL(&(struct model_call){.request = request});
    return counts[COUNT_DP_OPERATIONS];
}

/* It prints what the model has counted before a pause, after that, and after more work. */
static void pause_and_read(void)
{
    mix(turns);
    uint64_t before = dp_operations(MODEL_PAUSE);
    mix(turns);
    uint64_t paused = dp_operations(MODEL_RESUME);
    mix(turns);
    printf("%lu %lu %lu\n", before, paused, dp_operations(MODEL_RELEASE));
}

static void run_two(void *work(void *), long first, long second)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, (void *)second);
    work((void *)first);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
#define IS(mode) (!strcmp(argv[1], mode))
    turns = atol(argv[2]);
    if (IS("mix") || IS("killed") || IS("fork") || IS("exec") || IS("failed_exec"))
        mix(turns);
    if (IS("killed"))
        raise(SIGKILL);
    if (IS("fork")) {
        mix(fork() ? 2 * turns : 4 * turns);
        wait(NULL);
    }
    if (IS("exec") || IS("failed_exec")) {
        execl(IS("exec") ? "/bin/true" : "/", "true", NULL);
        mix(turns);
    }
    if (IS("threads"))
        run_two(mix_in_thread, turns, 2 * turns);
    if (IS("sweep"))
        sweep();
    if (IS("hand_over")) {
        sem_init(&may_go[0], 0, 1);
        sem_init(&may_go[1], 0, 0);
        run_two(hand_over, 0, 1);
    }
    if (IS("memset"))
        explicit_bzero(memory, turns * LINE);
    if (IS("pause"))
        pause_and_read();
#ifdef __x86_64__
    if (IS("strings"))
        copy_strings();
    if (IS("gather"))
        gather();
    if (IS("pages"))
        cross_pages(turns);
#else
    if (IS("sve"))
        use_sve();
    if (IS("zva"))
        __asm__ volatile("dc zva, %0" : : "r"(memory) : "memory");
#endif
#ifdef WITH_REGIONS
    for (int visit = 0; IS("regions") && visit < 2; visit++) {
        mix(turns);
        hwcount_begin("mix");
        mix(turns);
        hwcount_end("mix");
        hwcount_begin("empty");
        hwcount_end("empty");
    }
#endif
}
