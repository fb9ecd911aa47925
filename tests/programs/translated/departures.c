/* What makes a process go on natively. Run one case at a time. */
#include "generated.h"

#include <asm/prctl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

static volatile int ticks, is_done;

static void count_tick(int signal, siginfo_t *info, void *context) { ticks++; }

static void *spin(void *unused)
{
    while (!is_done)
        ;
    return NULL;
}

static void *read_letter(void *file)
{
    char letter;
    return (void *)read((long)file, &letter, 1);
}

/* It leaves while signals come, with one thread in a loop and another in a system call. */
static void leave_amid_work(void (*leave)(void))
{
    struct sigaction action;
    int ends[2];
    CHECK(!pipe(ends));
    handle(SIGALRM, count_tick, SA_RESTART | SA_NODEFER);
    pthread_t spinner = start_thread(spin, NULL);
    pthread_t reader = start_thread(read_letter, (void *)(long)ends[0]);
    tick_every(500);
    usleep(2000);
    leave();
    for (ticks = 0; ticks < 5;)
        ;
    is_done = 1;
    CHECK(write(ends[1], "x", 1) == 1 && join(reader) == (void *)1 && !join(spinner));
    tick_every(0);
    sigaction(SIGALRM, NULL, &action);
    CHECK(action.sa_sigaction == count_tick && action.sa_flags & SA_NODEFER && !blocked_count());
}

static void use_gs(void)
{
    static long value = 99;
    long loaded;
    CHECK(!syscall(SYS_arch_prctl, ARCH_SET_GS, &value));
    __asm__ volatile("mov %%gs:0, %0" : "=r"(loaded));
    CHECK(loaded == 99);
}

static void gs(void) { leave_amid_work(use_gs); }

static void return_far(void)
{
    __asm__ volatile("sub $128, %%rsp; mov %%cs, %%eax; push %%rax; lea 1f(%%rip), %%rax\n"
                     "push %%rax; lretq\n"
                     "1: add $128, %%rsp"
                     :
                     :
                     : "rax", "cc");
}

static void instruction(void) { leave_amid_work(return_far); }

#define WITH_FLAG(flag)                                                                            \
    __asm__ volatile("sub $128, %%rsp; pushf; pushf; orl $" #flag ", (%%rsp); popf\n"              \
                     "jmp 1f; 1: popf; lea 128(%%rsp), %%rsp"                                      \
                     :                                                                             \
                     :                                                                             \
                     : "cc", "memory")

/* A JVM does this to tell a 386 from a 486. */
static void alignment_check(void) { WITH_FLAG(0x40000); }

static void single_steps(void)
{
    handle(SIGTRAP, count_tick, 0);
    WITH_FLAG(0x100);
    CHECK(ticks == 2);
}

static void run_code_that_cannot_be_read(void)
{
    unsigned char *code = map_pages(1, PROT_READ | PROT_WRITE);
    write_function(code, 8);
    CHECK(!mprotect(code, PAGE, PROT_EXEC) && call(code) == 8);
}

static void unreadable_code(void) { leave_amid_work(run_code_that_cannot_be_read); }

__attribute__((weak)) extern const ptrdiff_t __rseq_offset;
__attribute__((weak)) extern const unsigned __rseq_size;

static void begin_sequence(void)
{
    enum { RSEQ = 334, SIGNATURE = 0x53053053 };
    static __thread _Alignas(32) uint64_t own_area[4];
    volatile uint64_t *area = own_area;
    if (&__rseq_size && __rseq_size)
        area = (uint64_t *)((char *)pthread_self() + __rseq_offset);
    else
        CHECK(!syscall(RSEQ, own_area, sizeof own_area, 0, SIGNATURE));
    __asm__ volatile(".pushsection .data\n .balign 32\n 1: .quad 0, 2f, 3f - 2f, 4f\n .popsection\n"
                     "5: lea 1b(%%rip), %%rax\n mov %%rax, %0\n 2: nop\n 3: jmp 6f\n"
                     ".long %c1\n 4: jmp 5b\n 6:"
                     : "=m"(area[1])
                     : "i"(SIGNATURE)
                     : "rax");
    area[1] = 0;
}

static void restartable_sequence(void) { leave_amid_work(begin_sequence); }

static int return_seven(void *unused) { return 7; }

static void share_memory_with_a_process(void)
{
    unsigned char *stack = map_pages(16, PROT_READ | PROT_WRITE);
    CHECK(ending_of(clone(return_seven, stack + 16 * PAGE, CLONE_VM | SIGCHLD, NULL)) == 7);
}

static void shared_address_space(void) { leave_amid_work(share_memory_with_a_process); }

static void strict_sandbox(void)
{
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)) /* a container has a filter already */
        CHECK(errno == EINVAL);
    count_to(1000);
    syscall(SYS_exit, 0);
}

static void sandbox(void) { CHECK(!ending_in_child(strict_sandbox)); }

static void start_again(void) { execl(program, program, "nothing", NULL), _exit(1); }

/* The program itself never asks for its resource usage. */
static void start_again_under_a_filter(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrusage, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}));
    start_again();
}

static void inherited_sandbox(void) { CHECK(!ending_in_child(start_again_under_a_filter)); }

/* It ends with SKIPPED if the kernel is older than 6.3. */
static void no_executable_memory(void)
{
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1, SKIPPED = 77 };
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0))
        exit(SKIPPED);
    CHECK(!ending_in_child(start_again));
}

static void traced(void)
{
    extern char after_breakpoint[];
    int status;
    pid_t child = fork();
    if (!child) {
        CHECK(!ptrace(PTRACE_TRACEME, 0, 0, 0));
        __asm__ volatile("int3\nafter_breakpoint:");
        start_again();
    }
    CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    CHECK(ptrace(PTRACE_PEEKUSER, child, 16 * sizeof(long), 0) ==
          (long)after_breakpoint); /* %rip */
    while (!ptrace(PTRACE_CONT, child, 0, 0) && waitpid(child, &status, 0) && WIFSTOPPED(status))
        ;
    CHECK(WIFEXITED(status) && !WEXITSTATUS(status));
}

static void allocate_under(int resource)
{
    CHECK(!setrlimit(resource, &(struct rlimit){1500 << 20, 1500 << 20}));
    munmap(map_pages((1000 << 20) / PAGE, PROT_READ | PROT_WRITE), 1000 << 20);
}

static void limit_address_space(void) { allocate_under(RLIMIT_AS); }

static void limit_data(void) { allocate_under(RLIMIT_DATA); }

static void address_space_limit(void)
{
    leave_amid_work(limit_address_space);
    CHECK(!ending_in_child(start_again));
}

static void data_limit(void) { leave_amid_work(limit_data); }

static void endless_code(void)
{
    enum { PAGES = 300, RETURN = 0xc3 };
    unsigned char *code = memset(map_pages(PAGES, RWX), RETURN, PAGES * PAGE);
    for (size_t offset = 0; offset < PAGES * PAGE; offset++)
        call(code + offset);
}

static void exec_directly(void)
{
    syscall(SYS_execve, program, (char *[]){program, "nothing", NULL}, environ);
    _exit(1);
}

static void raw_exec(void) { CHECK(!ending_in_child(exec_directly)); }

static void raw_vfork(void)
{
    long child = SYS_vfork;
    __asm__ volatile("syscall" : "+a"(child) : : "rcx", "r11", "memory");
    if (!child)
        exec_directly();
    CHECK(!ending_of(child));
}

static void wait_for_letter(void)
{
    dprintf(1, "waiting\n");
    CHECK(read_letter(0) == (void *)1);
    run_new_code(5);
    CHECK(!ending_in_child(start_again) && !ending_in_child(start_again));
}

/* The test takes the translator away while this waits. */
static void no_translator(void) { leave_amid_work(wait_for_letter); }

RUN_CASES(CASE(gs), CASE(instruction), CASE(alignment_check), CASE(single_steps),
          CASE(unreadable_code), CASE(restartable_sequence), CASE(shared_address_space),
          CASE(sandbox), CASE(inherited_sandbox), CASE(no_executable_memory), CASE(traced),
          CASE(address_space_limit), CASE(data_limit), CASE(endless_code), CASE(raw_exec),
          CASE(raw_vfork), CASE(no_translator))
