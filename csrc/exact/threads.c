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

enum { MAX_STACK_BYTES = 1 << 30 };

static struct site no_site;
static struct arena no_arena;
/* Stands in for a thread that has not begun, or has ended. No instruction matches in it. */
static struct thread no_thread = {.sites = {[0 ... SITE_BUCKETS - 1] = &no_site}};
static THREAD_LOCAL bool ended;

struct arena *arena = &no_arena;
struct shape shape;
uint64_t arena_bytes;
int32_t process_number;
bool follows_frames;
THREAD_LOCAL struct thread *this_thread = &no_thread;

static pthread_key_t end_key;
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
    memcpy(thread->sites, no_thread.sites, sizeof thread->sites);
    thread->number = 1 + FETCH_INCREMENT(arena->threads);
    thread->stack_top = stack_top;
    struct thread_ids ids;
    profiler_ids(&ids);
    *record = (struct thread_record){thread->number, process_number, ids.pid, ids.tid};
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
    size_t entry = tlb_entry(own->address);
    thread->tlb_tags[entry] = 0;
    thread->tlb_pages[entry] = NULL;
    own->next_of_thread = thread->spare_pages;
    thread->spare_pages = own;
}

void thread_end(struct thread *thread)
{
    end_slot(thread);
    cache_free(thread);
    for (struct thread_page *own = thread->pages, *next; own; own = next) {
        next = own->next_of_thread;
        retire_thread_page(thread, own);
    }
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
static void forget_stack(const struct thread *thread)
{
    uint64_t page_size = UINT64_C(1) << model_page_shift();
    uint64_t here = (uintptr_t)__builtin_frame_address(0), low = here & -page_size;
    while (is_page_in_use(low - page_size))
        low -= page_size;
    if (thread->stack_top > here)
        model_forget(low, thread->stack_top - low);
}

void abandon_access(void)
{
    if (this_thread->busy) {
        model_unlock_all();
        this_thread->busy = false;
    }
}

static void end_this_thread(void)
{
    abandon_access(); /* it may have been cancelled */
    struct thread *thread = this_thread;
    ended = true;
    this_thread = &no_thread;
    if (thread->number) {
        forget_stack(thread);
        thread_end(thread);
    }
}

static void at_thread_end(void *unused)
{
    (void)unused;
    end_this_thread();
}

/* dlclose may unload this library while threads that it has seen live on. */
__attribute__((destructor)) static void at_unload(void)
{
    look_for_shared_memory();
    if (arena != &no_arena)
        pthread_key_delete(end_key);
}

/* Returns the address below which a frame record may lie, or 0 if frames are not to be followed.
 * glibc keeps a thread's descriptor above its stack; the first thread's arguments lie there. */
static uintptr_t top_of_stack(void)
{
    extern void *__libc_stack_end;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uintptr_t descriptor = (uintptr_t)pthread_self();
    bool on_first_stack = syscall(SYS_gettid) == getpid() && descriptor < here;
    uintptr_t top = on_first_stack ? (uintptr_t)__libc_stack_end : descriptor;
    if (!follows_frames || top <= here || top - here >= MAX_STACK_BYTES)
        return 0;
    return top - 2 * sizeof(void *);
}

struct thread *counted_thread(void)
{
    if (!this_thread->number && !ended && arena != &no_arena && !LOAD(stopped)) {
        ended = true; /* so that a signal handler does not begin it too */
        struct thread *thread = thread_begin(top_of_stack());
        if (thread) {
            pthread_setspecific(end_key, thread);
            this_thread = thread;
        }
        ended = false;
    }
    return this_thread->number ? this_thread : NULL;
}

/* A forked child starts afresh, since the thread pages in the arena are still its parent's. */
static void begin_process(void)
{
    process_number = FETCH_INCREMENT(arena->processes);
    this_thread = &no_thread;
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

static struct shape shape_of(const struct arena *header)
{
    unsigned line_shift = __builtin_ctzll(header->line_size);
    bool has_short_lines = line_shift < MAX_SECTOR_SHIFT;
    unsigned sector_shift = has_short_lines ? line_shift : MAX_SECTOR_SHIFT;
    return (struct shape){.sector_shift = sector_shift,
                          .line_shift = line_shift,
                          .sectors_per_line = 1 << (line_shift - sector_shift),
                          .has_cache = header->cache_size,
                          /* The fast path's tags never have this bit. */
                          .tag_mark = has_short_lines ? 1 << 9 : 0};
}

static void open_arena(int file)
{
    uint64_t magic = 0;
    if (read(file, &magic, sizeof magic) <= 0 || magic != ARENA_MAGIC)
        return;
    arena_bytes = lseek(file, 0, SEEK_END);
    void *mapping = map_own_memory(arena_bytes, file);
    if (!mapping || pthread_key_create(&end_key, at_thread_end)) {
        if (mapping)
            munmap(mapping, arena_bytes);
        report_failed_start(file);
        return;
    }
    arena = mapping;
    shape = shape_of(arena);
    begin_process();
    pthread_atfork(look_for_shared_memory, NULL, begin_process);
}

bool model_start(void)
{
    mark_own_variables();
    int file = arena == &no_arena ? profiler_open_file(getenv(ARENA_VARIABLE)) : -1;
    if (file >= 0) {
        open_arena(file);
        close(file);
    }
    return arena != &no_arena;
}
