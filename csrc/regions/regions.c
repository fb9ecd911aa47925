/* The library behind hwcount_begin and hwcount_end. It writes straight into a shared file, so a
 * crash loses nothing. It has no thread-local storage, and allocates nothing when it only keeps the
 * times of visits: either would move the program's heap blocks. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "../common/compiler.h"
#include "../common/own_memory.h"
#include "../common/profiler.h"
#include "../native/clock.h"
#include "../native/model_calls.h"
#include "../native/regions.h"

#define BUCKETS 48
enum { FIRST_WINDOW = 256 << 10, WINDOWS = 16 };

struct thread {
    uint32_t kind;
    struct hwc_counters *counters; /* NULL if they failed, or are not wanted */
    struct hwc_region_entry *entries[BUCKETS];
};

static struct hwc_region_log *shared;
static pthread_key_t own_thread;
static char log_path[64];
/* The file is mapped only as far as it is in use, because all of it would count against the
 * program's `ulimit -l` and `-v`. Each window shows twice as much of it as the one before. */
static char *windows[WINDOWS];
static _Atomic bool out_of_reach;

static char *map_window(unsigned number)
{
    int file = profiler_open_file(log_path);
    if (file < 0)
        return NULL;
    size_t size = (size_t)FIRST_WINDOW << number;
    char *known = NULL, *window = NULL;
    if (fcntl(file, F_GET_SEALS) == (F_SEAL_GROW | F_SEAL_SHRINK))
        window = map_own_memory(size, file);
    close(file);
    if (!window)
        return NULL;
    if (__atomic_compare_exchange_n(&windows[number], &known, window, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return window;
    munmap(window, size); /* another thread mapped it first */
    return known;
}

static char *find_block(uint64_t number)
{
    uint64_t start = shared->blocks_at + number * shared->block_size;
    unsigned index = 0;
    while ((uint64_t)FIRST_WINDOW << index < start + shared->block_size)
        index++;
    char *window = LOAD_ACQUIRE(windows[index]) ?: map_window(index);
    return window ? window + start : NULL;
}

static void *take_block(uint32_t *number_out)
{
    if (LOAD(shared->taken) > shared->room || out_of_reach)
        return NULL;
    uint64_t number = __atomic_fetch_add(&shared->taken, 1, __ATOMIC_RELAXED);
    if (number >= shared->room)
        return NULL;
    char *block = find_block(number);
    if (!block) {
        shared->out_of_reach = true;
        out_of_reach = true;
        return NULL;
    }
    if (number_out)
        *number_out = number;
    /* Writing the block now keeps its page faults out of the region. */
    return memset(block, 0, shared->block_size);
}

static void end_thread(void *value)
{
    struct thread *thread = value;
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        for (struct hwc_region_entry *entry = thread->entries[bucket]; entry; entry = entry->next)
            hwc_region_close(&entry->region);
    if (thread->counters)
        hwc_counters_close(thread->counters);
}

/* The forking thread's blocks stay the parent's, so the child takes new ones. */
static void forked(void) { pthread_setspecific(own_thread, NULL); }

static void open_log(void)
{
    strncpy(log_path, secure_getenv("HWCOUNT_REGIONS") ?: "", sizeof log_path - 1);
    void *log = map_window(0);
    if (log && !pthread_key_create(&own_thread, end_thread) && !pthread_atfork(NULL, NULL, forked))
        shared = log;
    if (shared && !getauxval(AT_BASE)) /* there is no dynamic loader */
        shared->static_program = 1;
    for (uint32_t index = 0; shared && index < shared->counter_count; index++)
        if (shared->counters[index].method == HWC_READ_MODEL)
            hwc_model_expect();
}

static struct thread *this_thread(void)
{
    struct thread *thread = pthread_getspecific(own_thread);
    if (thread)
        return thread;
    thread = take_block(NULL);
    if (!thread)
        return NULL;
    pthread_setspecific(own_thread, thread);
    if (!shared->keeps_visits) {
        int error = hwc_counters_open(&thread->counters, shared->counters, shared->counter_count);
        if (error)
            shared->failure = -error;
    }
    return thread;
}

static struct hwc_region_entry *entry_of(struct thread *thread, const char *name, size_t length)
{
    uint32_t hash = 0;
    for (size_t index = 0; index < length; index++)
        hash = 31 * hash + name[index];
    struct hwc_region_entry **bucket = &thread->entries[hash % BUCKETS], *entry;
    for (entry = *bucket; entry; entry = entry->next)
        if (!entry->name[length] && !memcmp(entry->name, name, length))
            return entry;
    uint32_t number;
    entry = take_block(&number);
    if (!entry)
        return NULL;
    struct thread_ids ids;
    if (!profiler_ids(&ids)) {
        shared->other_namespace = 1;
        ids = (struct thread_ids){-ids.pid, -ids.tid}; /* so that they match none of hwcount's */
    }
    entry->pid = ids.pid;
    entry->tid = ids.tid;
    entry->block_number = number;
    memcpy(entry->name, name, length);
    prctl(PR_GET_NAME, entry->thread);
    entry->region = (struct hwc_region){.counters = thread->counters, .total = entry->total};
    entry->next = *bucket;
    entry->kind = HWC_BLOCK_ENTRY;
    *bucket = entry;
    return entry;
}

static bool is_full(const struct hwc_region_visits *visits)
{
    const char *end_of_next_visit = (const char *)visits->times[visits->count + 1];
    return end_of_next_visit > (const char *)visits + shared->block_size;
}

static void begin_visit(struct hwc_region_entry *entry)
{
    struct hwc_region_visits *visits = entry->visits;
    if (!visits || is_full(visits)) {
        entry->visits = visits = take_block(NULL);
        if (!visits)
            return;
        visits->entry = entry->block_number;
        visits->kind = HWC_BLOCK_VISITS;
    }
    visits->times[visits->count][0] = nanoseconds(CLOCK_MONOTONIC);
    visits->count++;
}

static void mark(struct hwc_region_entry *entry, int begins)
{
    if (!begins && !entry->depth) {
        entry->stray_ends++;
        return;
    }
    entry->depth += begins ? 1 : -1;
    if (entry->region.counters) {
        int error = begins ? hwc_region_enter(&entry->region) : hwc_region_leave(&entry->region);
        if (error)
            shared->failure = -error;
    } else if (shared->keeps_visits && begins && entry->depth == 1) {
        begin_visit(entry);
    } else if (entry->visits && !entry->depth) {
        entry->visits->times[entry->visits->count - 1][1] = nanoseconds(CLOCK_MONOTONIC);
    }
}

/* Programs that were built with any release's header call this. */
EXPORT void hwcount_mark(const char *name, size_t length, int begins)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved = errno;
    pthread_once(&once, open_log);
    int was_paused = hwc_model_pause();
    length = length < HWC_MAX_REGION_NAME ? length : HWC_MAX_REGION_NAME;
    struct thread *thread = shared ? this_thread() : NULL;
    struct hwc_region_entry *entry = thread ? entry_of(thread, length ? name : "", length) : NULL;
    if (entry)
        mark(entry, begins);
    hwc_model_resume(was_paused);
    errno = saved;
}
