/* Beginning and ending the model's threads along with those of the C library. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../common/own_memory.h"
#include "../common/profiler.h"
#include "callbacks.h"

enum { MAX_STACK_BYTES = 1 << 30 };

static struct site no_site;
static struct permits no_permits;
/* Stands in for a thread that has not begun, or has ended. No instruction matches in it. */
static struct thread no_thread = {&no_permits, .sites = {[0 ... SITE_BUCKETS - 1] = &no_site}};
static THREAD_LOCAL bool ended;
static pthread_key_t end_key;
static bool started;

bool follows_frames;
THREAD_LOCAL struct thread *this_thread = &no_thread;

struct thread *begin_with_callbacks(uintptr_t stack_top)
{
    struct thread *thread = thread_begin(stack_top);
    if (!thread)
        return NULL;
    memcpy(thread->sites, no_thread.sites, sizeof thread->sites);
    if (!thread->permits)
        thread->permits = private_memory(sizeof *thread->permits);
    return thread->permits ? thread : NULL;
}

void abandon_access(void)
{
    if (this_thread->busy) {
        model_unlock_all();
        this_thread->busy = false;
    }
}

static void at_thread_end(void *unused)
{
    (void)unused;
    abandon_access(); /* it may have been cancelled */
    struct thread *thread = this_thread;
    ended = true;
    this_thread = &no_thread;
    if (thread->number) {
        forget_stack((uintptr_t)__builtin_frame_address(0), thread->stack_top);
        thread_end(thread);
    }
}

/* dlclose may unload this library while threads that it has seen live on. */
__attribute__((destructor)) static void at_unload(void)
{
    look_for_shared_memory(this_thread);
    if (started)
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
    if (!this_thread->number && !ended && started && !LOAD(stopped)) {
        ended = true; /* so that a signal handler does not begin it too */
        struct thread *thread = begin_with_callbacks(top_of_stack());
        if (thread) {
            pthread_setspecific(end_key, thread);
            this_thread = thread;
        }
        ended = false;
    }
    return this_thread->number ? this_thread : NULL;
}

static void before_fork(void) { look_for_shared_memory(this_thread); }

static void begin_process(void)
{
    this_thread = &no_thread;
    model_begin_process();
}

static void start_with_arena(int file)
{
    if (!model_open(file))
        return;
    if (pthread_key_create(&end_key, at_thread_end)) {
        STORE(arena->memory_refused, 1);
        stopped = true;
        return;
    }
    begin_process();
    pthread_atfork(before_fork, NULL, begin_process);
    started = true;
}

bool model_start(void)
{
    mark_own_variables();
    int file = arena->magic ? -1 : profiler_open_file(getenv(ARENA_VARIABLE));
    if (file >= 0) {
        start_with_arena(file);
        close(file);
    }
    return started;
}
