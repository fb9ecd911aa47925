/* A queue for one producer and one consumer, who each read both indices for every item. */
#include "layouts.h"

#include <stdatomic.h>

#define SLOTS 1024

struct indices {
    atomic_long written;
    atomic_long taken;
};

static _Alignas(64) struct indices queue;
static _Alignas(64) int slots[SLOTS];

static void put(int item)
{
    long at = atomic_load_explicit(&queue.written, memory_order_relaxed);
    for (unsigned turns = 0; at - atomic_load(&queue.taken) == SLOTS;)
        keep_waiting(&turns);
    slots[at % SLOTS] = item;
    atomic_store_explicit(&queue.written, at + 1, memory_order_release);
}

static int take(void)
{
    long at = atomic_load_explicit(&queue.taken, memory_order_relaxed);
    for (unsigned turns = 0; at == atomic_load(&queue.written);)
        keep_waiting(&turns);
    int item = slots[at % SLOTS];
    atomic_store_explicit(&queue.taken, at + 1, memory_order_release);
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
    struct job job = job_from(argc, argv, 23000000);
    job.threads = 2;
    run_threads(pass_items, job);
}
