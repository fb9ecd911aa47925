/* Signals that come from outside the instruction that they interrupt. */
#include "cases.h"

/* AMID_BLOCKS is set if another thread keeps taking this one into the model and letting it go. On
 * its way out, a thread uses a little of its stack and runs a few of hwcount's instructions. */
#ifndef AMID_BLOCKS
#define AMID_BLOCKS 0
#endif

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/select.h>

enum { QUEUED = 500, STACK_BYTES = 64 << 10 };

static volatile long ticks, depth, deepest, received, out_of_order, is_done;
static int pipe_ends[2];
static sigjmp_buf way_out;
static char signal_stack[STACK_BYTES];

static void count_tick(int signal, siginfo_t *info, void *context) { ticks++; }

static void storm_in_a_hot_loop(void)
{
    handle(SIGALRM, count_tick, SA_RESTART);
    tick_every(200);
    count_to(30000001);
    tick_every(0);
    CHECK(ticks > 0 && !blocked_count());
}

static void *volatile interrupted[64];

static void note_place(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    interrupted[ticks++ % LENGTH(interrupted)] = (void *)registers[REG_RIP];
    __asm__ volatile("xor %%r11d, %%r11d; pxor %%xmm1, %%xmm1" ::: "r11", "xmm1", "cc");
}

/* The carry, the direction flag, %r11, %xmm1 and the red zone are live all round the loop. */
static void storm_leaves_registers_alone(void)
{
    handle(SIGALRM, note_place, 0);
    tick_every(200);
    for (ticks = 0; ticks < 2 * (long)LENGTH(interrupted);) {
        long turns = 100000, sum, vector, red_zone, flags;
        __asm__ volatile("movq $7, -64(%%rsp); movq %%rcx, %%xmm1; xor %%r11d, %%r11d; std; stc\n"
                         "1: adc -64(%%rsp), %%r11; stc; dec %%rcx; jnz 1b\n"
                         "pushf; pop %4; cld; mov %%r11, %1; movq %%xmm1, %2; mov -64(%%rsp), %3"
                         : "+c"(turns), "=r"(sum), "=r"(vector), "=r"(red_zone), "=r"(flags)
                         :
                         : "r11", "xmm1", "cc");
        CHECK(sum == 800000 && vector == 100000 && red_zone == 7 && (flags & 0x401) == 0x401);
    }
    tick_every(0);
    for (size_t index = 0; index < LENGTH(interrupted); index++) {
        Dl_info place;
        CHECK(dladdr(interrupted[index], &place) &&
              (AMID_BLOCKS || !strstr(place.dli_fname, "hwcount_translated")));
    }
}

static void write_at_fifth_tick(int signal, siginfo_t *info, void *context)
{
    if (++ticks == 5)
        CHECK(write(pipe_ends[1], "x", 1) == 1);
}

static void calls_restart_only_if_asked(void)
{
    char letter;
    CHECK(!pipe(pipe_ends));
    ticks = 0;
    handle(SIGALRM, write_at_fifth_tick, SA_RESTART);
    tick_every(500);
    CHECK(read(pipe_ends[0], &letter, 1) == 1 && ticks >= 5);
    handle(SIGALRM, count_tick, 0);
    for (int turn = 0; turn < 20; turn++)
        CHECK(read(pipe_ends[0], &letter, 1) == -1 && errno == EINTR);
    CHECK(sleep(100) > 0);
    tick_every(0);
}

static void wake_reader(int signal, siginfo_t *info, void *context)
{
    CHECK(write(pipe_ends[1], "x", 1) == 1);
}

/* If a signal that comes just before the call were kept waiting, the call would never end. */
static void no_signal_is_lost_before_a_call(void)
{
    handle(SIGALRM, wake_reader, SA_RESTART);
    for (int turn = 0; turn < 1000; turn++) {
        char letter;
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 1 + turn % 20}}, NULL);
        for (volatile int delay = 0; delay < turn * 4; delay++)
            ;
        CHECK(read(pipe_ends[0], &letter, 1) == 1);
    }
}

static void one_shot_handlers(void)
{
    struct sigaction action;
    for (int turn = 0; turn < 50; turn++) {
        ticks = 0;
        handle(SIGALRM, count_tick, SA_RESETHAND | (turn % 2 ? SA_NODEFER : 0));
        sigaction(SIGALRM, NULL, &action);
        CHECK(action.sa_sigaction == count_tick && action.sa_flags & SA_RESETHAND);
        CHECK(!!(action.sa_flags & SA_NODEFER) == turn % 2);
        ualarm(100, 0);
        while (!ticks)
            ;
        sigaction(SIGALRM, NULL, &action);
        CHECK(action.sa_handler == SIG_DFL && ticks == 1);
    }
}

static void raise_again(int signal, siginfo_t *info, void *context)
{
    if (++depth > deepest)
        deepest = depth;
    if (++ticks < 5)
        raise(signal);
    depth--;
}

static void handlers_nest_only_if_asked(void)
{
    ticks = deepest = 0;
    handle(SIGUSR1, raise_again, 0);
    raise(SIGUSR1);
    CHECK(ticks == 5 && deepest == 1);
    ticks = 0;
    handle(SIGUSR1, raise_again, SA_NODEFER);
    raise(SIGUSR1);
    CHECK(ticks == 5 && deepest == 5 && !blocked_count());
}

static void waiting_for_signals(void)
{
    sigset_t none, alarms = only(SIGALRM);
    int signal;
    sigemptyset(&none);
    handle(SIGALRM, count_tick, SA_RESTART);
    handle(SIGUSR1, count_tick, 0);
    change_mask(SIG_BLOCK, SIGALRM);
    change_mask(SIG_BLOCK, SIGUSR1);
    for (int turn = 0; turn < 20; turn++) {
        ticks = 0;
        raise(SIGALRM), raise(SIGUSR1);
        CHECK(sigsuspend(&none) == -1 && ticks == 2 && blocked_count() == 2);
        ualarm(100, 0);
        CHECK(pselect(0, NULL, NULL, NULL, NULL, &none) == -1 && errno == EINTR && ticks == 3);
        ualarm(100, 0);
        CHECK(!sigwait(&alarms, &signal) && signal == SIGALRM && ticks == 3);
    }
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

static void expect_next_value(int signal, siginfo_t *info, void *context)
{
    out_of_order += info->si_value.sival_int != received++ || info->si_code != SI_QUEUE;
}

static void *queue_for_process(void *unused)
{
    change_mask(SIG_BLOCK, SIGRTMIN);
    for (int value = 0; value < QUEUED; value++)
        CHECK(!sigqueue(getpid(), SIGRTMIN, (union sigval){value}));
    return NULL;
}

static void order_of_signals_for_the_process(void)
{
    received = 0;
    handle(SIGRTMIN, expect_next_value, 0);
    pthread_t sender = start_thread(queue_for_process, NULL);
    while (received < QUEUED)
        ;
    join(sender);
    CHECK(!out_of_order);
}

static void order_of_signals_that_waited_for_the_thread(void)
{
    received = 0;
    handle(SIGRTMIN, expect_next_value, 0);
    change_mask(SIG_BLOCK, SIGRTMIN);
    for (int value = 0; value < QUEUED; value++)
        CHECK(!pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){value}));
    change_mask(SIG_UNBLOCK, SIGRTMIN);
    CHECK(received == QUEUED && !out_of_order);
}

/* Each frame goes on top of the one before, so the handlers run in reverse. */
static void expect_previous_value(int signal, siginfo_t *info, void *context)
{
    out_of_order += info->si_value.sival_int != --received;
}

static void order_of_signals_that_nest(void)
{
    handle(SIGRTMIN, expect_previous_value, SA_NODEFER);
    change_mask(SIG_BLOCK, SIGRTMIN);
    for (received = 0; received < 200; received++)
        CHECK(!sigqueue(getpid(), SIGRTMIN, (union sigval){received}));
    change_mask(SIG_UNBLOCK, SIGRTMIN);
    CHECK(!received && !out_of_order);
}

static void wait_on_signal_stack(int signal, siginfo_t *info, void *context)
{
    volatile char pattern[1024];
    CHECK((size_t)((char *)pattern - signal_stack) < STACK_BYTES);
    for (size_t index = 0; index < sizeof pattern; index++)
        pattern[index] = index;
    for (long before = ticks; ticks < before + 3;)
        ;
    for (size_t index = 0; index < sizeof pattern; index++)
        CHECK(pattern[index] == (char)index);
}

static void nested_signals_on_a_signal_stack(void)
{
    enum { AUTODISARM = 1u << 31 };
    handle(SIGUSR1, wait_on_signal_stack, SA_ONSTACK);
    handle(SIGALRM, count_tick, SA_ONSTACK);
    tick_every(200);
    for (int turn = 0; turn < 40; turn++) {
        CHECK(!sigaltstack(&(stack_t){signal_stack, turn % 2 ? AUTODISARM : 0, STACK_BYTES}, NULL));
        raise(SIGUSR1);
    }
    tick_every(0);
    CHECK(!blocked_count());
}

static void jump_out(int signal, siginfo_t *info, void *context) { siglongjmp(way_out, 1); }

static void jumps_out_of_handlers(void)
{
    CHECK(!sigaltstack(&(stack_t){signal_stack, 0, STACK_BYTES}, NULL));
    for (volatile int turn = 0; turn < 100; turn++) {
        handle(SIGALRM, jump_out, turn % 2 ? SA_ONSTACK : 0);
        if (!sigsetjmp(way_out, 1)) {
            ualarm(100, 0);
            while (turn % 3)
                ;
            for (;;)
                pause();
        }
        CHECK(!blocked_count());
    }
}

static void *volatile wanted_frame;

static void look_for_frame(int signal, siginfo_t *info, void *context)
{
    void *frames[32];
    int found = 0;
    for (int index = backtrace(frames, LENGTH(frames)); index--;)
        found |= frames[index] == wanted_frame;
    CHECK(found);
    ticks++;
}

__attribute__((noinline)) static void wait_for_backtrace(int in_call)
{
    wanted_frame = __builtin_return_address(0);
    ticks = 0;
    ualarm(200, 0);
    while (!ticks)
        if (in_call)
            usleep(1000);
}

static void backtraces_pass_signal_frames(void)
{
    void *frame;
    backtrace(&frame, 1); /* which loads a library */
    handle(SIGALRM, look_for_frame, 0);
    for (int turn = 0; turn < 20; turn++)
        wait_for_backtrace(turn % 2);
}

static ucontext_t main_context, small_context;

static void switch_back_for_ever(void)
{
    for (;; received++)
        swapcontext(&small_context, &main_context);
}

static void contexts_with_tiny_stacks(void)
{
    unsigned char *stack = map_pages(2, PROT_READ | PROT_WRITE);
    CHECK(!mprotect(stack, PAGE, PROT_NONE));
    getcontext(&small_context);
    small_context.uc_stack = (stack_t){stack + PAGE, 0, AMID_BLOCKS ? 1024 : 256};
    makecontext(&small_context, switch_back_for_ever, 0);
    handle(SIGALRM, count_tick, SA_ONSTACK);
    tick_every(200);
    received = 0;
    for (int turn = 0; turn <= 5000; turn++)
        swapcontext(&main_context, &small_context);
    tick_every(0);
    CHECK(received == 5000);
}

static void acknowledge(int signal, siginfo_t *info, void *context)
{
    __atomic_fetch_add(&received, 1, __ATOMIC_SEQ_CST);
    CHECK(write(pipe_ends[1], "x", 1) == 1);
}

static void *allocate_until_done(void *unused)
{
    while (!is_done) {
        void *volatile block = malloc(200 << 10);
        free(block);
        sched_yield();
    }
    return NULL;
}

/* This is how a garbage collector stops the world. */
static void every_thread_answers(void)
{
    pthread_t threads[3];
    char letter;
    received = is_done = 0;
    handle(SIGUSR1, acknowledge, SA_RESTART);
    for (size_t index = 0; index < LENGTH(threads); index++)
        threads[index] = start_thread(allocate_until_done, NULL);
    for (int turn = 0; turn < 150; turn++) {
        pthread_kill(threads[turn % LENGTH(threads)], SIGUSR1);
        CHECK(read(pipe_ends[0], &letter, 1) == 1);
    }
    is_done = 1;
    for (size_t index = 0; index < LENGTH(threads); index++)
        join(threads[index]);
    CHECK(received == 150);
}

RUN_CASES(CASE(storm_in_a_hot_loop), CASE(storm_leaves_registers_alone),
          CASE(calls_restart_only_if_asked), CASE(no_signal_is_lost_before_a_call),
          CASE(one_shot_handlers), CASE(handlers_nest_only_if_asked), CASE(waiting_for_signals),
          CASE(order_of_signals_for_the_process), CASE(order_of_signals_that_waited_for_the_thread),
          CASE(order_of_signals_that_nest), CASE(nested_signals_on_a_signal_stack),
          CASE(jumps_out_of_handlers), CASE(backtraces_pass_signal_frames),
          CASE(contexts_with_tiny_stacks), CASE(every_thread_answers))
