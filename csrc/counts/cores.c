/* The memory of the cores and of the directory. */
#define _GNU_SOURCE
#include "cores.h"

#include <string.h>

#include "../common/own_memory.h"

/* A thread often ends just before another reads what it wrote. */
enum { ENDED_CORES_KEPT = 8 };
enum { LEAF_COUNT = 1 << (LINE_BITS - DIRECTORY_LEAF_BITS) };

struct leaf {
    uint64_t words[1 << DIRECTORY_LEAF_BITS];
    struct leaf *next;
};

uint64_t **directory;
struct core *cores_by_bit[HOLDER_BITS];

static struct {
    int lock;
    struct leaf *leaves;
    unsigned core_count, ended_count;
    struct core *first_ended, *last_ended;
} all;

static void *take_memory(size_t bytes)
{
    void *memory = map_own_memory(bytes, -1);
    if (memory) /* most of it is never used */
        madvise(memory, bytes, MADV_NOHUGEPAGE);
    else
        STORE(ledger->memory_refused, 1);
    return memory;
}

uint64_t *add_directory_leaf(uint64_t line)
{
    uint64_t **place = &directory[line >> DIRECTORY_LEAF_BITS];
    model_lock(&all.lock);
    struct leaf *leaf = *place || LOAD(ledger->memory_refused) ? NULL : take_memory(sizeof *leaf);
    if (leaf) {
        leaf->next = all.leaves;
        all.leaves = leaf;
        STORE_RELEASE(*place, leaf->words);
    }
    model_unlock(&all.lock);
    return LOAD_ACQUIRE(*place);
}

static size_t entry_count(void)
{
    const struct model_settings *settings = &ledger->settings;
    return (size_t)settings->l1.sets * settings->l1.ways +
           (size_t)settings->l2.sets * settings->l2.ways + TLB_SETS * TLB_WAYS;
}

enum { CORE_HEAD_BYTES = 128 }; /* so that the sets lie on lines of the real cache */
_Static_assert(sizeof(struct core) <= CORE_HEAD_BYTES, "the entries follow the core");

static size_t core_bytes(void) { return CORE_HEAD_BYTES + entry_count() * sizeof(uint64_t); }

static struct cache cache_after(struct cache before, struct cache_level level)
{
    return (struct cache){before.entries + before.sets * before.ways, level.sets, level.ways};
}

unsigned permit_bits(void)
{
    unsigned bits = 1;
    while (bits < MAX_PERMIT_BITS && UINT32_C(1) << bits < ledger->settings.l1.sets)
        bits++;
    return bits;
}

static struct core *add_core(void)
{
    directory = directory ?: take_memory(LEAF_COUNT * sizeof *directory);
    struct core *core = directory ? take_memory(core_bytes()) : NULL;
    if (!core)
        return NULL;
    core->tlb = (struct cache){(uint64_t *)((char *)core + CORE_HEAD_BYTES), TLB_SETS, TLB_WAYS};
    core->l1 = cache_after(core->tlb, ledger->settings.l1);
    core->l2 = cache_after(core->l1, ledger->settings.l2);
    core->permit_mask = (UINT64_C(1) << permit_bits()) - 1;
    unsigned bit = all.core_count++ % HOLDER_BITS;
    core->holder_bit = UINT64_C(1) << bit;
    core->next_with_bit = cores_by_bit[bit];
    STORE_RELEASE(cores_by_bit[bit], core);
    return core;
}

static struct core *reuse_core(void)
{
    struct core *core = all.first_ended;
    all.first_ended = core->next_ended;
    all.ended_count--;
    memset(core->tlb.entries, 0, entry_count() * sizeof(uint64_t));
    return core;
}

void clear_permits(struct core *core)
{
    for (uint64_t index = 0; index <= core->permit_mask; index++) {
        STORE(core->permits->reads[index], 0);
        STORE(core->permits->writes[index], 0);
    }
}

struct core *begin_core(struct permits *permits)
{
    model_lock(&all.lock);
    struct core *core = all.ended_count > ENDED_CORES_KEPT ? reuse_core() : add_core();
    model_unlock(&all.lock);
    if (core) {
        STORE(core->permits, permits);
        clear_permits(core);
    }
    return core;
}

void end_core(struct core *core)
{
    model_lock(&all.lock);
    core->next_ended = NULL;
    if (all.ended_count++)
        all.last_ended->next_ended = core;
    else
        all.first_ended = core;
    all.last_ended = core;
    model_unlock(&all.lock);
}

void free_cores(void)
{
    for (unsigned bit = 0; bit < HOLDER_BITS; bit++) {
        for (struct core *core = cores_by_bit[bit], *next; core; core = next) {
            next = core->next_with_bit;
            munmap(core, core_bytes());
        }
        cores_by_bit[bit] = NULL;
    }
    for (struct leaf *leaf = all.leaves, *next; leaf; leaf = next) {
        next = leaf->next;
        munmap(leaf, sizeof *leaf);
    }
    if (directory)
        munmap(directory, LEAF_COUNT * sizeof *directory);
    directory = NULL;
    memset(&all, 0, sizeof all);
}
