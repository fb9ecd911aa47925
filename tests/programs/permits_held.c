/* Prints, after each of a few histories of a line, whether its thread's hits have a permit. */
#include <stdio.h>

#include "callbacks.h"

enum { IP = 0x1000, LINE = 64, HITS = 100 };
static struct thread *owner, *other;

static void use(struct thread *thread, uint64_t address, unsigned op, long times) {
    this_thread = thread;
    while (times--)
        access_quickly(IP, address, 8, op);
}

static void show(const char *history, uint64_t address, unsigned op) {
    printf("%s: %d\n", history, is_permitted(owner->permits, address, 8, op));
}

int main(void) {
    uint64_t line = 1 << 30;
    if (!model_start())
        return 1;
    owner = begin_with_callbacks(0);
    other = begin_with_callbacks(0);

    use(other, line, WRITES, 1);
    use(owner, line, WRITES, HITS);
    show("filled by another", line, WRITES);

    line += LINE;
    use(owner, line, READS, 1);
    use(other, line + 8, WRITES, 1);
    use(owner, line, READS, HITS);
    show("one false miss", line, READS);
    use(other, line + 8, WRITES, 1);
    use(owner, line, READS, HITS);
    show("fought over", line, READS);
    use(owner, line, READS, HITS_TO_SETTLE_FOUGHT_OVER);
    show("quiet again", line, READS);

    line += LINE;
    for (uint64_t array = 0; array < 4; array++)
        use(owner, line + array * PERMIT_ENTRIES * LINE, READS, 1);
    show("arrays of a power of two", line, READS);
    return 0;
}
