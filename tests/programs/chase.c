/* chase NAME: threads follow chains with loads that overwrite their own address.
 *   own      each has a table of its own, and rewrites it
 *   read     both read one table, which the main thread wrote before
 *   inside   one reads a table, and the other counts in unused bytes of it
 *   beside   as that, but the counter is another variable on the table's first line
 *   pointer  as "inside", but the links are pointers */
#include <string.h>

#include "corpus.h"

enum { LINKS = 1024 };

/* The assembler keeps these two together, and gives each a symbol. */
__asm__(".data; .balign 64\n"
        ".type counter, @object; .size counter, 8; counter: .zero 8\n"
        ".type table, @object; .size table, 4096; table: .zero 4096\n"
        ".text");
extern long counter;
extern unsigned table[LINKS];
static _Alignas(LINE) struct {
    void *next;
    long count;
} node = {&node};
static const char *name;

static int is(const char *other) { return !strcmp(name, other); }

/* The loops are in assembly, so that no copy of an address survives. Each load has a step after
 * it, or the interrupt would land before the next load. */
static void *follow(void *arg) {
    unsigned *links = is("own") ? calloc(LINKS, sizeof *links) : table;
    int rewrites = is("own"), by_pointer = is("pointer");
    unsigned long at = 0;
    void *link = &node;
    for (double end = corpus_deadline(); corpus_now() < end;) {
        int left = BATCH;
        if (by_pointer)
            __asm__ volatile("1: mov (%0), %0; and $-8, %0; dec %1; jnz 1b"
                             : "+r"(link), "+r"(left));
        else
            __asm__ volatile("1: mov (%2,%0,4), %k0; and $1023, %k0; dec %1; jnz 1b"
                             : "+r"(at), "+r"(left)
                             : "r"(links)
                             : "memory");
        for (int i = 0; i < LINKS && rewrites; i++)
            links[i] = (i + 17) % LINKS;
    }
    return arg;
}

static void *count(void *arg) {
    long *place = is("beside") ? &counter : is("inside") ? (long *)&table[8] : &node.count;
    for (double end = corpus_deadline(); corpus_now() < end;)
        for (int i = 0; i < BATCH; i++)
            __atomic_fetch_add(place, 1, __ATOMIC_RELAXED);
    return arg;
}

int main(int argc, char **argv) {
    name = argv[argc - 1];
    for (int i = 0; i < 20000 * LINKS && is("read"); i++)
        ((volatile unsigned *)table)[i % LINKS] = (i + 17) % LINKS;
    corpus_run(follow, is("own") || is("read") ? follow : count);
}
