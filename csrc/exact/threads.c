/* The start of the model in a process, and the lives of its threads. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../common/own_memory.h"
#include "../common/profiler.h"
#include "model.h"

static struct site no_site;
static struct arena no_arena;
/* Stands in for a thread that has not begun, or has ended. No instruction matches in it. */
static struct thread unborn = {.sites = {[0 ... SITE_BUCKETS - 1] = &no_site}};
static __thread bool ended __attribute__((tls_model("initial-exec")));

struct arena *arena = &no_arena;
struct shape shape;
uint64_t arena_bytes;
uint32_t process;
bool follows_frames;
__thread struct thread *self = &unborn;

static pthread_key_t end_key;
static struct thread *spares;
static int spares_lock;

struct thread *thread_begin(uintptr_t stack_top)
{
    lock(&spares_lock);
    struct thread *thread = spares ?: private_memory(sizeof *thread);
    if (thread)
        spares = thread->next_spare;
    unlock(&spares_lock);
    struct thread_record *record = thread ? new_record(thread, THREADS, sizeof *record) : NULL;
    if (!record)
        return NULL;
    memcpy(thread->sites, unborn.sites, sizeof thread->sites);
    thread->number = 1 + TAKE_NEXT(arena->threads);
    thread->stack_top = stack_top;
    struct thread_ids ids;
    profiler_ids(&ids);
    *record = (struct thread_record){thread->number, process, ids.pid, ids.tid};
    return thread;
}

void thread_end(struct thread *thread)
{
    end_slot(thread);
    cache_free(thread);
    for (struct block *block = thread->blocks, *next; block; block = next) {
        lock(&block->page->lock);
        struct block **link = &block->page->blocks;
        while (*link != block)
            link = &(*link)->next_on_page;
        STORE(*link, block->next_on_page);
        unlock(&block->page->lock);
        size_t entry = tlb_entry(block->address);
        thread->tlb_tags[entry] = 0;
        thread->tlb_blocks[entry] = NULL;
        next = block->next_of_thread;
        block->next_of_thread = thread->spare_blocks;
        thread->spare_blocks = block;
    }
    memset(&thread->slot, 0, offsetof(struct thread, misses) - offsetof(struct thread, slot));
    lock(&spares_lock);
    thread->next_spare = spares;
    spares = thread;
    unlock(&spares_lock);
}

/* Others' history of a dead stack must not pass to the thread that gets it next. */
static void forget_stack(const struct thread *thread)
{
    uint64_t page_size = UINT64_C(64) << shape.sector_shift;
    uint64_t here = (uintptr_t)__builtin_frame_address(0), low = here & -page_size;
    for (struct page *page; (page = page_at(low - page_size, false)) && LOAD(page->blocks);)
        low -= page_size;
    if (thread->stack_top > here)
        model_forget(low, thread->stack_top - low);
}

void abandon_access(void)
{
    if (self->busy) {
        unlock_all();
        self->busy = false;
    }
}

static void current_thread_end(void)
{
    abandon_access(); /* it may have been cancelled */
    struct thread *thread = self;
    ended = true;
    self = &unborn;
    if (thread->number) {
        forget_stack(thread);
        thread_end(thread);
    }
}

static void at_thread_end(void *unused)
{
    (void)unused;
    current_thread_end();
}

/* dlclose may unload this library while threads that it has seen live on. */
__attribute__((destructor)) static void at_unload(void)
{
    look_for_shared_memory();
    if (arena != &no_arena)
        pthread_key_delete(end_key);
}

/* glibc keeps a thread's own record above its stack; the first thread's arguments lie there. */
static uintptr_t top_of_stack(void)
{
    extern void *__libc_stack_end;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), own = (uintptr_t)pthread_self();
    uintptr_t top =
        syscall(SYS_gettid) == getpid() && own < here ? (uintptr_t)__libc_stack_end : own;
    return follows_frames && top > here && top - here < 1 << 30 ? top - 16 : 0;
}

struct thread *current_thread(void)
{
    if (!self->number && !ended && arena != &no_arena && !LOAD(stopped)) {
        ended = true; /* for a signal handler, meanwhile */
        struct thread *thread = thread_begin(top_of_stack());
        if (thread) {
            pthread_setspecific(end_key, thread);
            self = thread;
        }
        ended = false;
    }
    return self->number ? self : NULL;
}

/* A forked child starts afresh: the blocks that it inherits are shared, and still its parent's. */
static void begin_process(void)
{
    process = TAKE_NEXT(arena->processes);
    self = &unborn;
    spares = NULL;
    spares_lock = 0;
    storage_reset();
    surroundings_reset();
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

bool model_start(void)
{
    mark_own_variables();
    int file = arena == &no_arena ? profiler_open_file(getenv(ARENA_VARIABLE)) : -1;
    uint64_t magic = 0;
    if (file >= 0 && read(file, &magic, sizeof magic) > 0 && magic == ARENA_MAGIC) {
        arena_bytes = lseek(file, 0, SEEK_END);
        void *mapping = map_own_memory(arena_bytes, file);
        if (mapping && !pthread_key_create(&end_key, at_thread_end)) {
            arena = mapping;
            unsigned shift = __builtin_ctzll(arena->line_size),
                     sector_shift = shift < 6 ? shift : 6;
            shape = (struct shape){sector_shift, shift, 1 << (shift - sector_shift),
                                   arena->cache_size, shift < 6 ? 512 : 0};
            begin_process();
            pthread_atfork(look_for_shared_memory, NULL, begin_process);
        } else {
            if (mapping)
                munmap(mapping, arena_bytes);
            report_failed_start(file);
        }
    }
    if (file >= 0)
        close(file);
    return arena != &no_arena;
}
