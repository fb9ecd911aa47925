/* update_before_join STRIDE HOW: each thread's update is the last instruction before two branches
 * join. With "shown", a register shows which was taken. With "skipped", it shows that none ran. */
#include <string.h>

#include "corpus.h"

static _Alignas(LINE) long hits[64];
static long stride;
static const char *how;

static void *work(void *id) {
    long *own = &hits[(long)id * stride];
    long runs = strcmp(how, "skipped") != 0, is_hidden = !strcmp(how, "hidden");
    for (double end = corpus_deadline(); corpus_now() < end;)
        if (is_hidden)
            for (int turn = 0; turn < BATCH; turn++)
                __asm__ volatile("cmpq $0, %1; je 1f; lock addq $1, (%0); 1: nop"
                                 :
                                 : "r"(own), "m"(runs)
                                 : "memory");
        else
            for (int turn = 0; turn < BATCH; turn++)
                __asm__ volatile("test %1, %1; je 1f; lock addq $1, (%0); 1: nop"
                                 :
                                 : "r"(own), "r"(runs)
                                 : "memory");
    return NULL;
}

int main(int count, char **words) {
    stride = atol(words[1]);
    how = words[count - 1];
    corpus_run(work, work);
}
