/* What hwcount_begin and hwcount_end call. All that it learns goes straight into a shared file, so
 * a crash loses nothing. Keeping visits, it allocates nothing, and has no thread-local storage:
 * either would move the program's heap blocks. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "../native/clock.h"
#include "../native/core.h"

#define BUCKETS 48

struct thread {
    uint32_t kind;
    struct hwc_counters *counters; /* NULL if they failed, or are not wanted */
    struct hwc_region_entry *entries[BUCKETS];
};

static struct hwc_region_log *shared;
static pthread_key_t own_thread;

static char *block(uint64_t number)
{
    return (char *)shared + shared->blocks_at + number * shared->block_size;
}

static void *take_block(void)
{
    if (__atomic_load_n(&shared->taken, __ATOMIC_RELAXED) > shared->room)
        return NULL;
    uint64_t number = __atomic_fetch_add(&shared->taken, 1, __ATOMIC_RELAXED);
    /* Its page faults are to come now, not inside the region. */
    return number < shared->room ? memset(block(number), 0, shared->block_size) : NULL;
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

/* Its blocks stay the parent's. */
static void forked(void) { pthread_setspecific(own_thread, NULL); }

static void open_log(void)
{
    const char *path = secure_getenv("HWCOUNT_REGIONS");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    /* Once hwcount has gone, the path may lead to another process's file. */
    if (file >= 0 && fcntl(file, F_GET_SEALS) == (F_SEAL_GROW | F_SEAL_SHRINK)) {
        void *log =
            mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (log != MAP_FAILED && !pthread_key_create(&own_thread, end_thread) &&
            !pthread_atfork(NULL, NULL, forked))
            shared = log;
        if (shared && !getauxval(AT_BASE))
            shared->static_program = 1;
    }
    if (file >= 0)
        close(file);
}

static struct thread *this_thread(void)
{
    struct thread *thread = pthread_getspecific(own_thread);
    if (thread || !(thread = take_block()))
        return thread;
    pthread_setspecific(own_thread, thread);
    int error = shared->keeps_visits
                    ? 0
                    : hwc_counters_open(&thread->counters, shared->attrs, shared->group_sizes,
                                        shared->counter_count);
    if (error)
        shared->failure = -error;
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
    if (!(entry = take_block()))
        return NULL;
    entry->pid = getpid();
    entry->tid = syscall(SYS_gettid);
    memcpy(entry->name, name, length);
    prctl(PR_GET_NAME, entry->thread);
    entry->region = (struct hwc_region){.counters = thread->counters, .total = entry->total};
    entry->next = *bucket;
    entry->kind = HWC_BLOCK_ENTRY;
    return *bucket = entry;
}

static void begin_visit(struct hwc_region_entry *entry)
{
    struct hwc_region_visits *visits = entry->visits;
    if (!visits || (char *)visits->times[visits->count + 1] > (char *)visits + shared->block_size) {
        if (!(entry->visits = visits = take_block()))
            return;
        visits->entry = ((char *)entry - block(0)) / shared->block_size;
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
__attribute__((visibility("default"))) void hwcount_mark(const char *name, size_t length,
                                                         int begins)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved = errno;
    pthread_once(&once, open_log);
    length = length < HWC_LONGEST_REGION_NAME ? length : HWC_LONGEST_REGION_NAME;
    struct thread *thread = shared ? this_thread() : NULL;
    struct hwc_region_entry *entry = thread ? entry_of(thread, length ? name : "", length) : NULL;
    if (entry)
        mark(entry, begins);
    errno = saved;
}
