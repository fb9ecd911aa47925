/* Lets ctypes drive the counting model as a feed does, permits included. */
#define _GNU_SOURCE
#include <stdlib.h>

#include "counting.h"

enum { CORES = 64 };
static struct core *cores[CORES];
static struct permits *permits[CORES];

void model_lock(int *word) { *word = 1; }
void model_unlock(int *word) { *word = 0; }

void begin(unsigned l1_sets, unsigned l1_ways, unsigned l2_sets, unsigned l2_ways, int count)
{
    if (!ledger)
        open_own_ledger(1 << 20);
    free_cores();
    ledger->settings =
        (struct model_settings){MODELS_L1 | MODELS_L2, {l1_sets, l1_ways}, {l2_sets, l2_ways}};
    for (int number = 0; number < count; number++) {
        permits[number] = permits[number] ?: calloc(1, sizeof **permits);
        cores[number] = begin_core(permits[number]);
    }
}

uint32_t access_line(int number, uint64_t line, unsigned op)
{
    uint64_t *table = op & WRITES ? permits[number]->writes : permits[number]->reads;
    if (table[line % (1 << permit_bits())] == -(line << PERMIT_SHIFT))
        return 0;
    return access_caches(cores[number], line << PERMIT_SHIFT, op);
}
