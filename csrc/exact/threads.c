/* The start of the model in a process, and the lives of its threads. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../common/own_memory.h"
#include "../common/profiler.h"
#include "cache.h"

static struct arena no_arena;

struct arena *arena = &no_arena;
struct shape shape;
uint64_t arena_bytes;
int32_t process_number;

static struct thread *spares;
static int spares_lock;

struct thread *thread_begin(uintptr_t stack_top)
{
    model_lock(&spares_lock);
    struct thread *thread = spares ?: private_memory(sizeof *thread);
    if (thread)
        spares = thread->next_spare;
    model_unlock(&spares_lock);
    if (!thread)
        return NULL;
    struct thread_record *record = new_record(thread, KIND_THREAD, sizeof *record);
    if (!record)
        return NULL;
    thread->number = 1 + FETCH_INCREMENT(arena->threads);
    thread->stack_top = stack_top;
    struct thread_ids ids;
    profiler_ids(&ids);
    *record = (struct thread_record){thread->number, process_number, ids.pid, ids.tid, ""};
    thread->record = record;
    return thread;
}

/* Takes it off its page's list, and keeps it for the next thread that gets this structure. */
static void retire_thread_page(struct thread *thread, struct thread_page *own)
{
    model_lock(&own->page->lock);
    struct thread_page **link = &own->page->thread_pages;
    while (*link != own)
        link = &(*link)->next_on_page;
    STORE(*link, own->next_on_page);
    model_unlock(&own->page->lock);
    thread->tlb[tlb_entry(own->address)] = NULL;
    own->next_of_thread = thread->spare_pages;
    thread->spare_pages = own;
}

void thread_end(struct thread *thread)
{
    end_slot(thread);
    for (struct thread_page *own = thread->pages, *next; own; own = next) {
        next = own->next_of_thread;
        retire_thread_page(thread, own);
    }
    cache_free(thread); /* only now can no other thread look into it */
    memset(&thread->slot, 0, offsetof(struct thread, misses) - offsetof(struct thread, slot));
    model_lock(&spares_lock);
    thread->next_spare = spares;
    spares = thread;
    model_unlock(&spares_lock);
}

static bool is_page_in_use(uint64_t address)
{
    struct page *page = page_at(address, false);
    return page && LOAD(page->thread_pages);
}

/* What other threads know of a dead stack must not pass to the thread that gets it next. */
void forget_stack(uintptr_t in_use, uintptr_t top)
{
    uint64_t page_size = UINT64_C(1) << model_page_shift();
    uint64_t low = in_use & -page_size;
    while (is_page_in_use(low - page_size))
        low -= page_size;
    if (top > in_use)
        model_forget(low, top - low);
}

/* A forked child starts afresh, since the thread pages in the arena are still its parent's. */
void model_begin_process(void)
{
    process_number = FETCH_INCREMENT(arena->processes);
    spares = NULL;
    spares_lock = 0;
    storage_reset();
    address_context_reset();
    shared_memory_reset();
}

static void report_failed_start(int file)
{
    struct arena *header = mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (header != MAP_FAILED) {
        STORE(header->memory_refused, 1);
        munmap(header, sizeof *header);
    }
}

/* Neighbouring lines get neighbouring entries. */
static void shape_permits(const struct arena *header, struct shape *out)
{
    /* Arrays whose size is a power of two would otherwise keep pushing out each other's permits. */
    enum { SKEW_FOR_EACH_LAP = 1021 };
    unsigned bits = MAX_PERMIT_BITS;
    uint64_t skew = (uint64_t)SKEW_FOR_EACH_LAP << (64 - 2 * MAX_PERMIT_BITS);
    if (header->cache_size) { /* one line of each set has permits, and a small table is quicker */
        uint64_t wanted = header->cache_size / header->cache_ways / PERMIT_BYTES;
        while (bits > 1 && UINT64_C(1) << (bits - 1) >= wanted)
            bits--;
        skew = 0;
    }
    out->permit_shift = 64 - bits;
    out->permit_multiplier = (UINT64_C(1) << out->permit_shift) + skew;
}

static struct shape shape_of(const struct arena *header)
{
    unsigned line_shift = __builtin_ctzll(header->line_size);
    bool has_short_lines = line_shift < MAX_SECTOR_SHIFT;
    unsigned sector_shift = has_short_lines ? line_shift : MAX_SECTOR_SHIFT;
    uint64_t sets = header->cache_size ? header->cache_size / header->cache_ways >> line_shift : 0;
    bool has_usual_sets = !sets || (sets > 1 && sets <= PERMIT_ENTRIES && !(sets & (sets - 1)));
    return (struct shape){.is_usual = line_shift == PERMIT_SHIFT && has_usual_sets,
                          .set_count = sets,
                          .sector_shift = sector_shift,
                          .line_shift = line_shift,
                          .sectors_per_line = 1 << (line_shift - sector_shift),
                          .has_cache = header->cache_size};
}

bool model_open(int file)
{
    uint64_t magic = 0;
    if (read(file, &magic, sizeof magic) <= 0 || magic != ARENA_MAGIC)
        return false;
    arena_bytes = lseek(file, 0, SEEK_END);
    void *mapping = map_own_memory(arena_bytes, file);
    if (!mapping) {
        report_failed_start(file);
        return false;
    }
    arena = mapping;
    shape = shape_of(arena);
    shape_permits(arena, &shape);
    return true;
}
