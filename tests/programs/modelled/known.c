/* Work with known counts, as a library for ctypes and as a program: known FUNCTION COUNT. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { LINE = 64, PAGE = 4096, MEMORY = 64 << 20, BATCH = 1000 };
static volatile char memory[MEMORY] __attribute__((aligned(PAGE)));

/* Each turn has 8 instructions, 3 loads, 2 stores and 1 branch. */
void integers(long turns)
{
    long words[3] = {0};
    __asm__ volatile("1: mov (%1), %%rax\n add 8(%1), %%rax\n mov %%rax, (%1)\n incq 16(%1)\n"
                     "lea 8(%1), %%rax\n nopl (%1)\n dec %0\n jnz 1b"
                     : "+r"(turns)
                     : "r"(words)
                     : "rax", "memory");
}

/* Each turn has a call, a return, and two conditional branches. The first is taken 3 times in 4. */
void branches(long turns)
{
    __asm__ volatile("sub $128, %%rsp\n"
                     "1: call 3f\n test $3, %0\n jnz 2f\n nop\n 2: dec %0\n jnz 1b\n jmp 4f\n"
                     "3: ret\n 4: add $128, %%rsp"
                     : "+r"(turns));
}

/* Each turn has 5 instructions of arithmetic: 1 + 4 single, 1 + 2 double, and 1 of the x87. */
void arithmetic(long turns)
{
    __asm__ volatile("fldz\n 1: xorps %%xmm0, %%xmm0\n movaps %%xmm0, %%xmm1\n"
                     "addss %%xmm0, %%xmm1\n mulps %%xmm0, %%xmm1\n"
                     "sqrtsd %%xmm0, %%xmm1\n subpd %%xmm0, %%xmm1\n"
                     "paddd %%xmm0, %%xmm1\n fadd %%st(0)\n dec %0\n jnz 1b\n fstp %%st(0)"
                     : "+r"(turns)
                     :
                     : "xmm0", "xmm1");
}

static void sweep(long turns, long count, long stride, int writes)
{
    for (long turn = 0; turn < turns; turn++)
        if (writes)
            memory[turn % count * stride] = 1;
        else
            (void)memory[turn % count * stride];
}

void read_within_l1(long turns) { sweep(turns, 256, LINE, 0); }
void read_within_l2(long turns) { sweep(turns, 2048, LINE, 0); }
void write_within_l2(long turns) { sweep(turns, 2048, LINE, 1); }
void read_beyond_l2(long turns) { sweep(turns, 65536, LINE, 0); }
void write_beyond_l2(long turns) { sweep(turns, 65536, LINE, 1); }
void read_8_of_a_set(long turns) { sweep(turns, 8, PAGE, 0); }
void read_9_of_a_set(long turns) { sweep(turns, 9, PAGE, 0); }
void read_many_pages(long turns) { sweep(turns, 8192, PAGE, 0); }

/* It copies that many lines with one instruction. */
void copy_lines(long lines)
{
    volatile char *from = memory, *to = memory + MEMORY / 2;
    long bytes = lines * LINE;
    __asm__ volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(bytes) : : "memory");
}

static pthread_barrier_t barrier;
static long rounds;
static int consumer_writes;

static void *consume(void *unused)
{
    for (long round = 0; round < rounds; round++) {
        pthread_barrier_wait(&barrier);
        sweep(BATCH, BATCH, LINE, consumer_writes);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

/* One thread writes that many lines, a batch at a time, and another then reads them. */
void hand_over(long lines)
{
    pthread_t consumer;
    rounds = lines / BATCH;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&consumer, NULL, consume, NULL);
    for (long round = 0; round < rounds; round++) {
        sweep(BATCH, BATCH, LINE, 1);
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
    }
    pthread_join(consumer, NULL);
}

/* The same, but both write. */
void take_turns_writing(long lines)
{
    consumer_writes = 1;
    hand_over(lines / 2);
    consumer_writes = 0;
}

static void *play(void *side)
{
    volatile long *ball = (volatile long *)memory;
    long last = rounds;
    for (long turn = (long)side; turn < last; turn += 2) {
        for (int tries = 1; *ball != turn; tries++)
            if (tries % 1000 == 0)
                sched_yield();
        *ball = turn + 1;
    }
    return NULL;
}

/* Two spinning threads pass one line to each other that many times. */
void ping_pong(long passes)
{
    pthread_t other;
    rounds = passes;
    *(volatile long *)memory = 0;
    pthread_create(&other, NULL, play, (void *)1);
    play(0);
    pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
    void (*work)(long) = argc == 3 ? dlsym(RTLD_DEFAULT, argv[1]) : NULL;
    if (!work)
        return 2;
    work(atol(argv[2]));
}
