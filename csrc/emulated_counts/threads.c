/* The lives of counted threads and processes. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

#include "../common/own_memory.h"
#include "emulated_counts.h"

enum { KNOWN_BIRTHS = 256 };

THREAD_LOCAL struct thread *this_thread;

static struct {
    int lock;
    struct thread *threads;
    unsigned live_count;
    bool is_unfinished; /* as the ledger has been told */
    /* A thread may begin before or after its parent learns its id. This is for the second case. */
    struct birth {
        int tid;
        const struct counted_thread *parent;
    } births[KNOWN_BIRTHS];
} process;

/* QEMU runs the program's signal handlers between callbacks, so none can interrupt a holder. */
void model_lock(int *word)
{
    while (__atomic_exchange_n(word, 1, __ATOMIC_ACQUIRE))
        sched_yield();
}

void model_unlock(int *word) { STORE_RELEASE(*word, 0); }

void set_finished(bool is_finished)
{
    if (__atomic_exchange_n(&process.is_unfinished, !is_finished, __ATOMIC_RELAXED) == is_finished)
        __atomic_fetch_add(&ledger->unfinished, is_finished ? -1 : 1, __ATOMIC_RELAXED);
}

static struct thread *unused_thread(void)
{
    for (struct thread *thread = process.threads; thread; thread = thread->next)
        if (!thread->is_in_use)
            return thread;
    struct thread *thread = map_own_memory(sizeof *thread, -1);
    if (thread) {
        madvise(thread, sizeof *thread, MADV_NOHUGEPAGE); /* most permits are never used */
        thread->next = process.threads;
        process.threads = thread;
    }
    return thread;
}

static struct thread *claim_thread(int tid, const struct counted_thread *parent)
{
    struct thread *thread = unused_thread();
    if (!thread || !(thread->record = count_new_thread(parent)))
        return NULL;
    if (ledger->settings.parts & MODELS_L1 && !(thread->core = begin_core(&thread->permits)))
        return NULL;
    thread->counts = thread->record->counts;
    thread->permit_mask = (UINT64_C(1) << permit_bits()) - 1;
    thread->telling_ip = 0;
    thread->tid = tid;
    thread->is_in_use = true;
    process.live_count++;
    return thread;
}

struct thread *begin_thread(void)
{
    if (LOAD(ledger->memory_refused))
        return NULL;
    int tid = syscall(SYS_gettid);
    model_lock(&process.lock);
    struct birth *birth = &process.births[tid % KNOWN_BIRTHS];
    this_thread = claim_thread(tid, birth->tid == tid ? birth->parent : NULL);
    model_unlock(&process.lock);
    if (!this_thread)
        STORE(ledger->memory_refused, 1);
    set_finished(false);
    return this_thread;
}

void note_child(int tid)
{
    const struct counted_thread *parent = this_thread ? this_thread->record : NULL;
    model_lock(&process.lock);
    process.births[tid % KNOWN_BIRTHS] = (struct birth){tid, parent};
    for (struct thread *thread = process.threads; thread; thread = thread->next)
        if (thread->tid == tid && thread->record)
            thread->record->parent = record_number(TABLE_THREADS, parent);
    model_unlock(&process.lock);
}

/* QEMU puts an exit off if a signal is pending. The thread then begins again, with a new record. */
void end_thread(void)
{
    struct thread *thread = this_thread;
    if (!thread)
        return;
    this_thread = NULL;
    STORE(thread->record->has_ended, true);
    if (thread->core)
        end_core(thread->core);
    model_lock(&process.lock);
    thread->is_in_use = false;
    if (!--process.live_count)
        set_finished(true);
    model_unlock(&process.lock);
}

/* The child of a fork starts with empty caches, and leaves all records to its parent. */
void begin_process(void)
{
    const struct counted_thread *parent = this_thread ? this_thread->record : NULL;
    free_cores();
    for (struct thread *thread = process.threads, *next; thread; thread = next) {
        next = thread->next;
        drop_places(thread);
        munmap(thread, sizeof *thread);
    }
    memset(&process, 0, sizeof process);
    process.births[getpid() % KNOWN_BIRTHS] = (struct birth){getpid(), parent};
    this_thread = NULL;
}
