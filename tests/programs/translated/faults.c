/* Faults. A handler must see the program's own state, and be able to change it. */
#include "cases.h"

extern char faulting[], after_fault[], relative_store[];
__attribute__((aligned(PAGE), used)) static unsigned char guarded[PAGE];

static siginfo_t seen;
static greg_t registers[NGREG];
static void *volatile go_on_at;
static sigjmp_buf way_out;

static void note_fault(int signal, siginfo_t *info, void *context)
{
    greg_t *live = ((ucontext_t *)context)->uc_mcontext.gregs;
    seen = *info;
    memcpy(registers, live, sizeof registers);
    if (go_on_at)
        live[REG_RIP] = (greg_t)go_on_at, live[REG_R11] = 77;
    else
        mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
}

static void expect(int signal, void *skip_to)
{
    handle(signal, note_fault, 0);
    seen.si_signo = 0;
    go_on_at = skip_to;
}

__attribute__((noinline)) static void a_load_is_skipped(void)
{
    long r11;
    char carry;
    expect(SIGSEGV, after_fault);
    __asm__ volatile("mov $11, %%r11; mov $12, %%r12; mov $3, %%ecx; stc\n"
                     "faulting: mov 5(%%r11), %%rax\n"
                     "after_fault: setc %1; mov %%r11, %0"
                     : "=r"(r11), "=r"(carry)
                     :
                     : "rax", "rcx", "r11", "r12", "cc", "memory");
    CHECK(seen.si_addr == (void *)16 && registers[REG_RIP] == (greg_t)faulting);
    CHECK(registers[REG_R11] == 11 && registers[REG_R12] == 12 && registers[REG_RCX] == 3);
    CHECK(registers[REG_EFL] & 1 && carry && r11 == 77);
}

/* With %r11 in use, the translation borrows another register for the address. */
__attribute__((noinline)) static void a_relative_store_is_tried_again(void)
{
    expect(SIGSEGV, NULL);
    mprotect(guarded, PAGE, PROT_READ);
    __asm__ volatile("mov $42, %%r11; mov $6, %%esi; mov $7, %%edi\n"
                     "relative_store: add %%r11, guarded(%%rip)"
                     :
                     :
                     : "r11", "rsi", "rdi", "cc", "memory");
    CHECK(seen.si_addr == guarded && registers[REG_RIP] == (greg_t)relative_store);
    CHECK(registers[REG_RSI] == 6 && registers[REG_RDI] == 7 && guarded[0] == 42);
}

static void a_string_copy_goes_on(void)
{
    static unsigned char source[PAGE] = {[PAGE - 1] = 9};
    void *to = guarded, *from = source;
    long count = PAGE;
    expect(SIGSEGV, NULL);
    mprotect(guarded, PAGE, PROT_NONE);
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    CHECK(seen.si_signo == SIGSEGV && !count && guarded[PAGE - 1] == 9);
}

/* Runs the instruction with the handler set to skip it, and gives its address and its end. */
#define TRAP(signal, before, instruction)                                                          \
    char *start, *end;                                                                             \
    expect(signal, NULL);                                                                          \
    __asm__ volatile("lea 1f(%%rip), %0; lea 2f(%%rip), %1; mov %1, %2\n" before "\n"              \
                     "1: " instruction "\n2:"                                                      \
                     : "=&r"(start), "=&r"(end), "=m"(go_on_at)                                    \
                     :                                                                             \
                     : "rax", "rcx", "rdx", "r11", "cc", "memory");                                \
    CHECK(seen.si_signo == signal)

static void breakpoint(void)
{
    TRAP(SIGTRAP, "", "int3");
    CHECK(registers[REG_RIP] == (greg_t)end);
}

static void undefined_instruction(void)
{
    TRAP(SIGILL, "", "ud2");
    CHECK(registers[REG_RIP] == (greg_t)start && seen.si_addr == start);
}

/* This is tileloadd. Without AMX the fault comes from the code that asks for the tile's shape. */
static void a_tile_that_cannot_be_loaded(void)
{
    TRAP(SIGILL, "mov %%rsp, %%rax; xor %%ecx, %%ecx; stc",
         ".byte 0xc4, 0xe2, 0x7b, 0x4b, 4, 8; setc %%al");
    CHECK(registers[REG_RIP] == (greg_t)start && registers[REG_EFL] & 1);
}

static void division_by_zero(void)
{
    TRAP(SIGFPE, "xor %%ecx, %%ecx", "div %%rcx");
    CHECK(registers[REG_RIP] == (greg_t)start && seen.si_addr == start);
}

static void jump_to_null(void)
{
    TRAP(SIGSEGV, "xor %%eax, %%eax; mov $5, %%r11", "jmp *%%rax");
    CHECK(!registers[REG_RIP] && !seen.si_addr && registers[REG_R11] == 5);
}

static void jump_into_data(void)
{
    TRAP(SIGSEGV, "lea guarded(%%rip), %%rax", "jmp *%%rax");
    CHECK(registers[REG_RIP] == (greg_t)guarded && seen.si_code == SEGV_ACCERR);
}

static void call_through_a_bad_pointer(void)
{
    TRAP(SIGSEGV, "mov $8, %%r11; mov %%rsp, %%rdx", "call *(%%r11)");
    CHECK(registers[REG_RIP] == (greg_t)start && registers[REG_R11] == 8);
    CHECK(registers[REG_RSP] == registers[REG_RDX]);
}

static void jump_out(int signal, siginfo_t *info, void *context) { siglongjmp(way_out, signal); }

static void read_past_the_end_of_a_file(void)
{
    volatile char *memory = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    handle(SIGBUS, jump_out, 0);
    if (!sigsetjmp(way_out, 1))
        CHECK(*memory + 1 == 1000);
}

static long recurse(volatile long *above)
{
    volatile long here = *above + 1;
    return here ? recurse(&here) + here : 0;
}

static void *overflow_twice(void *unused)
{
    static char stack[64 << 10];
    CHECK(!sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL));
    for (volatile int turn = 0; turn < 2; turn++)
        if (!sigsetjmp(way_out, 1))
            CHECK(recurse(&(long){0}) == -1);
    return NULL;
}

static void stack_overflow(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    handle(SIGSEGV, jump_out, SA_ONSTACK);
    CHECK(!pthread_create(&thread, &attributes, overflow_twice, NULL));
    join(thread);
}

static void do_nothing(int signal, siginfo_t *info, void *context) {}

static void faults_in_a_storm(void)
{
    handle(SIGALRM, do_nothing, SA_RESTART);
    tick_every(200);
    for (int turn = 0; turn < 1000; turn++) {
        a_load_is_skipped();
        jump_to_null();
    }
    tick_every(0);
    CHECK(!blocked_count());
}

static void write_to_null(void) { *(volatile int *)(uintptr_t)guarded[1] = 0; }

static void fault_unhandled(void) { signal(SIGSEGV, SIG_DFL), write_to_null(); }

static void fault_blocked(void) { change_mask(SIG_BLOCK, SIGSEGV), write_to_null(); }

static void fault_twice(void) { handle(SIGSEGV, do_nothing, SA_RESETHAND), write_to_null(); }

static void fatal_faults(void)
{
    CHECK(ending_in_child(fault_unhandled) == -SIGSEGV);
    CHECK(ending_in_child(fault_blocked) == -SIGSEGV);
    CHECK(ending_in_child(fault_twice) == -SIGSEGV);
    CHECK(ending_in_child(abort) == -SIGABRT);
}

RUN_CASES(CASE(a_load_is_skipped), CASE(a_relative_store_is_tried_again),
          CASE(a_string_copy_goes_on), CASE(breakpoint), CASE(undefined_instruction),
          CASE(a_tile_that_cannot_be_loaded), CASE(division_by_zero), CASE(jump_to_null),
          CASE(jump_into_data), CASE(call_through_a_bad_pointer), CASE(read_past_the_end_of_a_file),
          CASE(stack_overflow), CASE(faults_in_a_storm), CASE(fatal_faults))
