/* A function's cold part jumps back to the join after an update that never runs. */
#include "corpus.h"

static _Alignas(LINE) long counts[2];

long step(long *count, long is_counted);

/* It always takes the cold part, with registers that say that the update would have run. */
__asm__(".text\n"
        ".type step, @function\n"
        "step: .cfi_startproc\n"
        "    test %rdi, %rdi; jne step.cold\n"
        "    test %rsi, %rsi; je 1f\n"
        "    addq $1, (%rdi)\n"
        "1:  ret; .cfi_endproc; .size step, . - step\n"
        ".type step.cold, @function\n"
        "step.cold: .cfi_startproc\n"
        "    jmp 1b; .cfi_endproc; .size step.cold, . - step.cold\n");

static void *work(void *id) {
    for (double end = corpus_deadline(); corpus_now() < end;)
        for (int turn = 0; turn < BATCH; turn++)
            step(&counts[(long)id], 1);
    return NULL;
}

int main(void) {
    corpus_run(work, work);
    return counts[0] + counts[1];
}
