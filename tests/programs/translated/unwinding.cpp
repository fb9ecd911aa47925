/* Exceptions and cancellation, which unwind through signal frames. Build with
 * -fnon-call-exceptions. */
#include "cases.h"

static volatile int cleaned, is_ready;

struct Cleaner {
    ~Cleaner() { cleaned = cleaned + 1; }
};

static void throw_signal(int signal, siginfo_t *, void *) { throw signal; }

__attribute__((noinline)) static int load(volatile int *place)
{
    Cleaner cleaner;
    return *place;
}

static void exceptions_from_a_fault()
{
    volatile int *nowhere = (volatile int *)map_pages(1, PROT_NONE);
    int caught = 0;
    handle(SIGSEGV, throw_signal, SA_NODEFER);
    for (int turn = 0; turn < 10; turn++) {
        try {
            load(nowhere);
        } catch (int signal) {
            caught += signal == SIGSEGV;
        }
    }
    CHECK(caught == 10 && cleaned == 10 && !blocked_count());
}

static void *sleep_for_ever(void *)
{
    Cleaner cleaner;
    for (is_ready = 1;;)
        pause();
}

__attribute__((noinline)) static void spin(volatile int *flag)
{
    for (;;)
        *flag = 1;
}

static void *spin_for_ever(void *)
{
    Cleaner cleaner;
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    void (*volatile call)(volatile int *) = spin;
    call(&is_ready);
    return NULL;
}

static void cancel(void *(*work)(void *))
{
    cleaned = 0;
    for (int turn = 0; turn < 10; turn++) {
        is_ready = 0;
        pthread_t thread = start_thread(work, NULL);
        while (!is_ready)
            usleep(100);
        usleep(turn * 100);
        pthread_cancel(thread);
        CHECK(join(thread) == PTHREAD_CANCELED);
    }
    CHECK(cleaned == 10);
}

static void cancelling_in_a_call() { cancel(sleep_for_ever); }

static void cancelling_in_a_loop() { cancel(spin_for_ever); }

RUN_CASES(CASE(exceptions_from_a_fault), CASE(cancelling_in_a_call), CASE(cancelling_in_a_loop))
