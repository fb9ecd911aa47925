/* racing_threads STEPS: real threads drive the model at once, free and map memory, move time on and end.
 * Prints how many accesses they made, and fails if two of them ever own one line. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "callbacks.h"

enum { THREADS_AT_ONCE = 4, GENERATIONS = 3, LINES = 6 };
static long steps, made;
static pthread_barrier_t start;

static void check_ownership(uint64_t address) {
    struct page *page = page_at(address, false);
    unsigned index = address >> shape.sector_shift & 63, owners = 0, users = 0;
    model_lock(&page->lock);
    for (struct thread_page *each = page->thread_pages; each; each = each->next_on_page) {
        unsigned state = LOAD(each->states[index]);
        owners += !!(state & EXCLUSIVE);
        users += !!(state & HELD);
    }
    model_unlock(&page->lock);
    if (owners && users > 1) {
        fprintf(stderr, "one thread owns a line that %u can read\n", users);
        _Exit(1);
    }
}

static void *work(void *first_seed) {
    unsigned seed = (uintptr_t)first_seed;
    uint64_t line = arena->line_size, base = (UINT64_C(1) << 30) - line; /* across two pages */
    long count = 0;
    pthread_barrier_wait(&start);
    /* Each stops at another time, so that threads end while others work. */
    for (long step = steps / 2 + rand_r(&seed) % (steps / 2); step--;) {
        uint64_t address = base + rand_r(&seed) % (LINES * line / 8) * 8;
        unsigned choice = rand_r(&seed) % 1000, op = choice % 8 ? READS : WRITES;
        if (choice == 0) {
            __atomic_fetch_add(&arena->slot, UINT64_C(1) << SLOT_SHIFT, __ATOMIC_RELAXED);
        } else if (choice == 1 && step % 16 == 0) {
            model_remapped(this_thread, address, line, step % 32);
        } else if (choice < 10) {
            model_message(this_thread, choice % 2 ? HEAP_FREED : HEAP_UNMAPPED, address, choice < 5 ? 8 : 2 * line);
        } else {
            if (choice < 100)
                access_slowly(0x1000 + 8 * op, address + 3, 14, op);
            else
                access_quickly(0x2000 + 8 * op, address, 8, op);
            count++;
            if (op == WRITES)
                check_ownership(address + 3);
        }
    }
    __atomic_fetch_add(&made, count, __ATOMIC_RELAXED);
    return NULL;
}

static void *start_in_turn(void *place) {
    for (uintptr_t generation = 0; generation < GENERATIONS; generation++) {
        pthread_t worker;
        pthread_create(&worker, NULL, work, (char *)place + generation * THREADS_AT_ONCE);
        pthread_join(worker, NULL);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t starters[THREADS_AT_ONCE];
    steps = atol(argv[argc - 1]);
    if (!model_start())
        return 1;
    pthread_barrier_init(&start, NULL, THREADS_AT_ONCE);
    for (uintptr_t place = 0; place < THREADS_AT_ONCE; place++)
        pthread_create(&starters[place], NULL, start_in_turn, (void *)(place + 1));
    for (int place = 0; place < THREADS_AT_ONCE; place++)
        pthread_join(starters[place], NULL);
    printf("%ld\n", made);
    return 0;
}
