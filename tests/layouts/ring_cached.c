/* A queue for one producer and one consumer. Each keeps a copy of the other's index and seldom
 * reads the real one, but all four are in one line. */
#include "layouts.h"

#include <stdatomic.h>

#define SLOTS 16384

struct indices {
    atomic_long written;
    long taken_seen;
    atomic_long taken;
    long written_seen;
};

static _Alignas(64) struct indices queue;
static _Alignas(64) char slots[SLOTS];

static void put(char item)
{
    long at = atomic_load_explicit(&queue.written, memory_order_relaxed);
    while (at - queue.taken_seen == SLOTS) {
        sched_yield();
        queue.taken_seen = atomic_load(&queue.taken);
    }
    slots[at % SLOTS] = item;
    atomic_store(&queue.written, at + 1);
}

static char take(void)
{
    long at = atomic_load_explicit(&queue.taken, memory_order_relaxed);
    while (at == queue.written_seen) {
        sched_yield();
        queue.written_seen = atomic_load(&queue.written);
    }
    char item = slots[at % SLOTS];
    atomic_store(&queue.taken, at + 1);
    return item;
}

static long pass_items(struct job job)
{
    long sum = 0;
    for (long i = 0; i < job.steps; i++)
        if (job.id == 0)
            put(i);
        else
            sum += take();
    return sum;
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 2900000);
    job.threads = 2;
    run_threads(pass_items, job);
}
