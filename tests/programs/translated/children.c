/* Threads and processes. */
#include "generated.h"

#include <spawn.h>

static volatile int is_done, ticks;
static pthread_barrier_t barrier;

static void *keep_the_runtime_busy(void *unused)
{
    while (!is_done) {
        run_new_code(2);
        signal(SIGUSR2, SIG_IGN);
        usleep(100);
    }
    return NULL;
}

static void *return_argument(void *argument) { return argument; }

static void work_in_child(void)
{
    run_new_code(2);
    signal(SIGUSR2, SIG_DFL);
    CHECK(!blocked_count());
}

static void count_tick(int signal, siginfo_t *info, void *context) { ticks++; }

static void forks_beside_busy_threads(void)
{
    pthread_t threads[] = {start_thread(keep_the_runtime_busy, NULL),
                           start_thread(keep_the_runtime_busy, NULL)};
    work_in_child();
    handle(SIGALRM, count_tick, SA_RESTART);
    tick_every(1000);
    for (int turn = 0; turn < 15; turn++)
        CHECK(!ending_in_child(work_in_child));
    tick_every(0);
    is_done = 1;
    join(threads[0]), join(threads[1]);
}

static void count_in_child(void)
{
    count_to(100003);
    CHECK(join(start_thread(return_argument, program)) == program);
}

static void a_forked_child_makes_threads(void) { CHECK(!ending_in_child(count_in_child)); }

static void ways_to_start_a_program(void)
{
    char *arguments[] = {"sh", "-c", "exit 3", NULL};
    pid_t child = vfork();
    if (!child)
        _exit(execv("/bin/sh", arguments));
    CHECK(ending_of(child) == 3);
    CHECK(!posix_spawnp(&child, "sh", NULL, NULL, arguments, environ) && ending_of(child) == 3);
    CHECK(posix_spawn(&child, "/no/such/program", NULL, NULL, arguments, environ) == ENOENT);
    CHECK(WEXITSTATUS(system("exit 4")) == 4 && !blocked_count());
}

static void an_exec_that_fails(void)
{
    char *arguments[] = {"nothing", NULL};
    CHECK(execv("/no/such/program", arguments) == -1 && errno == ENOENT);
    CHECK(syscall(SYS_execve, "/no/such/program", arguments, NULL) == -1 && errno == ENOENT);
    CHECK(syscall(SYS_execve, "/bin/sh", arguments, 8) == -1 && errno == EFAULT);
    count_to(100019);
}

static void thread_churn(void)
{
    for (long turn = 0; turn < 300; turn++)
        CHECK(join(start_thread(return_argument, (void *)turn)) == (void *)turn);
}

static void *count_with_the_others(void *unused)
{
    pthread_barrier_wait(&barrier);
    count_to(1009);
    return NULL;
}

static void hundreds_of_threads(void)
{
    pthread_t threads[200];
    pthread_barrier_init(&barrier, NULL, LENGTH(threads));
    for (size_t index = 0; index < LENGTH(threads); index++)
        threads[index] = start_thread(count_with_the_others, NULL);
    for (size_t index = 0; index < LENGTH(threads); index++)
        join(threads[index]);
}

static void *outlive(void *first_thread)
{
    join((pthread_t)first_thread);
    usleep(10000); /* until the kernel has taken the first thread's memory from it */
    run_new_code(2);
    handle(SIGALRM, count_tick, 0);
    ticks = 0;
    ualarm(100, 0);
    while (!ticks)
        ;
    count_to(100043);
    _exit(5);
}

static void end_first_thread(void)
{
    start_thread(outlive, (void *)pthread_self());
    syscall(SYS_exit, 0);
}

static void the_first_thread_ends_first(void) { CHECK(ending_in_child(end_first_thread) == 5); }

/* Many die while they wait for the translator, and there are more of them than it has mailboxes. */
static void children_that_are_killed(void)
{
    int ends[2];
    char letter;
    CHECK(!pipe(ends));
    for (int turn = 0; turn < 100; turn++) {
        pid_t child = fork();
        if (!child) {
            run_new_code(1);
            CHECK(write(ends[1], "x", 1) == 1);
            run_new_code(INT32_MAX);
        }
        CHECK(read(ends[0], &letter, 1) == 1);
        usleep(1000);
        kill(child, SIGKILL);
        CHECK(ending_of(child) == -SIGKILL);
    }
}

static void have_no_descriptors(void)
{
    for (int file = 0; file < 256; file++)
        close(file);
    run_new_code(2);
    CHECK(open("/dev/null", O_RDONLY) == 0);
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}));
    run_new_code(2);
    count_to(100049);
}

static void closing_all_descriptors(void) { CHECK(!ending_in_child(have_no_descriptors)); }

static void change_root(void)
{
    if (chroot(".")) /* an ordinary user may not */
        CHECK(errno == EPERM);
    run_new_code(2);
    join(start_thread(return_argument, NULL));
    count_to(100057);
}

static void another_root(void) { CHECK(!ending_in_child(change_root)); }

static void lock_memory(void)
{
    if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)) /* `ulimit -l` may be too low */
        CHECK(errno == ENOMEM || errno == EPERM);
    run_new_code(2);
    count_to(100069);
    CHECK(!ending_in_child(work_in_child));
}

static void locked_memory(void) { CHECK(!ending_in_child(lock_memory)); }

RUN_CASES(CASE(forks_beside_busy_threads), CASE(a_forked_child_makes_threads),
          CASE(ways_to_start_a_program), CASE(an_exec_that_fails),
          CASE(the_first_thread_ends_first), CASE(children_that_are_killed),
          CASE(closing_all_descriptors), CASE(another_root), CASE(locked_memory),
          CASE(thread_churn), CASE(hundreds_of_threads))
