/* Runs sequences of machine code, and prints the state that each leaves, in binary.
 *
 * Its arguments are the number of rounds and any of the words "writable", "step" and "forget". The
 * files that it reads are in the current folder. A signal handler starts and ends each sequence by
 * exchanging contexts, so a sequence may do as it likes with every register, and may fault. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "layout.h"

enum { STATUS_FLAGS = 0x8d5, TRAP_FLAG = 0x100, DIRECTION_FLAG = 0x400, UD2_BYTES = 2 };
/* The parts of an xsave area. */
enum { TAGS_AT = 4, MXCSR_AT = 24, X87_AT = 32, XMM_AT = 160, IN_USE_AT = 512, LEGACY_BYTES = 576 };
enum { X87_TOP_SHIFT = 11 };
enum { X87 = 0, SSE = 1, YMM_HIGH = 2, OPMASKS = 5, ZMM_HIGH = 6, UPPER_ZMM = 7 };

struct context {
    greg_t registers[REG_EFL + 1];
    uint8_t vectors[4096];
};

/* All zeros where the CPU lacks them. */
struct vectors {
    uint8_t x87[128], xmm[256], ymm_high[256], opmasks[64], zmm_high[512], upper_zmm[1024];
};

static const struct {
    unsigned component, place, size;
} parts[] = {
    {X87, offsetof(struct vectors, x87), 128},
    {SSE, offsetof(struct vectors, xmm), 256},
    {YMM_HIGH, offsetof(struct vectors, ymm_high), 256},
    {OPMASKS, offsetof(struct vectors, opmasks), 64},
    {ZMM_HIGH, offsetof(struct vectors, zmm_high), 512},
    {UPPER_ZMM, offsetof(struct vectors, upper_zmm), 1024},
};
enum { PART_COUNT = sizeof parts / sizeof *parts };

static const uint8_t places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
static const uint64_t areas[] = {LOW_AREA, MIDDLE_AREA, HIGH_AREA};
enum { AREA_COUNT = sizeof areas / sizeof *areas };

static unsigned part_offsets[PART_COUNT], xsave_bytes = LEGACY_BYTES;
static struct context own, sequence;
static bool is_running, is_stepping, forgets;
static int ending_signal, pool_file;
static const uint8_t *marks, *pool;
static uint8_t output[1 << 20];
static size_t output_size;

/* The C library's own functions would use %fs, which belongs to the sequences. */
static long call(long number, long first, long second, long third, long fourth, long fifth)
{
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    if (number < 0)
        _exit(-number);
    return number;
}

/* One instruction is far quicker than a loop, where every access stops. */
static void copy(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void flush(void)
{
    for (size_t done = 0; done < output_size;)
        done += call(SYS_write, STDOUT_FILENO, (long)output + done, output_size - done, 0, 0);
    output_size = 0;
}

static void print(const void *data, size_t size)
{
    if (output_size + size > sizeof output)
        flush();
    copy(output + output_size, data, size);
    output_size += size;
}

static void print_word(uint64_t word) { print(&word, sizeof word); }

static void print_registers(const greg_t *registers)
{
    uint64_t words[sizeof places + 1];
    for (size_t number = 0; number < sizeof places; number++)
        words[number] = registers[places[number]];
    words[sizeof places] = registers[REG_EFL] & (STATUS_FLAGS | DIRECTION_FLAG);
    print(words, sizeof words);
}

static struct vectors *vectors_in(const uint8_t *xsave)
{
    static struct vectors vectors;
    for (int part = 0; part < PART_COUNT; part++)
        if (part_offsets[part])
            copy((char *)&vectors + parts[part].place, xsave + part_offsets[part], parts[part].size);
    return &vectors;
}

/* Prints the state before an instruction, and returns whether the sequence has one there. */
static bool take_step(ucontext_t *context)
{
    static uint8_t last_mark;
    greg_t *registers = context->uc_mcontext.gregs;
    if (last_mark == PUSHES_FLAGS && is_running)
        ((uint8_t *)registers[REG_RSP])[1] &= ~(TRAP_FLAG >> 8);
    uint64_t offset = registers[REG_RIP] - CODE;
    last_mark = offset < MAX_CODE_BYTES ? marks[offset] : 0;
    if (!last_mark)
        return false;
    registers[REG_EFL] |= TRAP_FLAG; /* popf clears it */
    print_word(last_mark);
    print_registers(registers);
    if (last_mark == USES_VECTORS) {
        print_word(context->uc_mcontext.fpregs->swd >> X87_TOP_SHIFT & 7);
        print(vectors_in((uint8_t *)context->uc_mcontext.fpregs), sizeof(struct vectors));
    }
    return true;
}

static void exchange(ucontext_t *context, struct context *old, const struct context *new)
{
    copy(old->registers, context->uc_mcontext.gregs, sizeof old->registers);
    copy(old->vectors, context->uc_mcontext.fpregs, xsave_bytes);
    copy(context->uc_mcontext.gregs, new->registers, sizeof new->registers);
    copy(context->uc_mcontext.fpregs, new->vectors, xsave_bytes);
}

static void on_signal(int signal, siginfo_t *info, void *pointer)
{
    ucontext_t *context = pointer;
    if (!is_running) {
        if (signal != SIGILL)
            _exit(128 + signal);
        context->uc_mcontext.gregs[REG_RIP] += UD2_BYTES;
        exchange(context, &own, &sequence);
        if (is_stepping)
            take_step(context);
        is_running = true;
    } else if (info->si_code != TRAP_TRACE || signal != SIGTRAP || !take_step(context)) {
        exchange(context, &sequence, &own);
        ending_signal = signal;
        is_running = false;
    }
}

static void switch_to_sequence(void) { __asm__ volatile("ud2" : : : "memory"); }

static uint64_t hash(uint64_t sum, const void *data, size_t size)
{
    for (const uint64_t *word = data; size; word++, size -= sizeof *word) {
        sum = (sum ^ *word) * UINT64_C(0x9e3779b97f4a7c15);
        sum ^= sum >> 29;
    }
    return sum;
}

static void map_at(uint64_t address, size_t size, int rights, int file)
{
    int flags = MAP_PRIVATE | MAP_FIXED | (file < 0 ? MAP_ANONYMOUS : 0);
    call(SYS_mmap, address, size, rights, flags, file);
}

/* The kernel fills the areas, so that the model sees no use of them but the sequence's. */
static void prepare(uint64_t entry, unsigned input)
{
    uint64_t from = hash(input, &entry, sizeof entry) % (POOL_BYTES / 2) & -8;
    for (int area = 0; area < AREA_COUNT; area++, from += AREA_BYTES) {
        if (forgets) {
            call(SYS_munmap, areas[area], AREA_BYTES, 0, 0, 0);
            map_at(areas[area], AREA_BYTES, PROT_READ | PROT_WRITE, -1);
        }
        call(SYS_pread64, pool_file, areas[area], AREA_BYTES, from, 0);
    }
    copy(sequence.registers, pool + from, sizeof sequence.registers);
    sequence.registers[REG_RIP] = entry;
    sequence.registers[REG_EFL] &= STATUS_FLAGS;
    from += sizeof sequence.registers;

    copy(sequence.vectors, own.vectors, xsave_bytes);
    sequence.vectors[TAGS_AT] = 0x3f;
    for (int part = 0; part < PART_COUNT; part++) {
        if (!part_offsets[part])
            continue;
        copy(sequence.vectors + part_offsets[part], pool + from + parts[part].place, parts[part].size);
        sequence.vectors[IN_USE_AT] |= 1 << parts[part].component;
    }
    call(SYS_arch_prctl, ARCH_SET_FS, FS_BASE, 0, 0, 0);
}

static void print_outcome(void)
{
    uint64_t memory = 0, controls = 0;
    for (int area = 0; area < AREA_COUNT; area++)
        memory = hash(memory, (void *)areas[area], AREA_BYTES);
    /* The address of the latest x87 instruction is left out, since it is that of the copy. */
    copy(&controls, sequence.vectors, TAGS_AT + 1);
    copy((char *)&controls + TAGS_AT + 1, sequence.vectors + MXCSR_AT, 2);
    print_word(0);
    print_registers(sequence.registers);
    print_word(ending_signal);
    print_word(memory);
    print_word(hash(controls, vectors_in(sequence.vectors), sizeof(struct vectors)));

    struct trace *trace = (struct trace *)TRACE;
    print(trace, sizeof trace->count + trace->count * sizeof *trace->accesses);
    trace->count = 0;
}

static void find_vector_parts(void)
{
    unsigned size, offset, unused, enabled;
    __asm__("xgetbv" : "=a"(enabled), "=d"(unused) : "c"(0));
    part_offsets[0] = X87_AT;
    part_offsets[1] = XMM_AT;
    for (int part = 2; part < PART_COUNT; part++) {
        if (!(enabled >> parts[part].component & 1))
            continue;
        __cpuid_count(0xd, parts[part].component, size, offset, unused, unused);
        part_offsets[part] = offset;
        xsave_bytes = offset + size;
    }
}

static void catch_signals(void)
{
    static char stack[1 << 17];
    static const int signals[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGTRAP};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t index = 0; index < sizeof signals / sizeof *signals; index++)
        sigaction(signals[index], &action, NULL);
}

/* The first signal only fetches an xsave area as the kernel writes them. */
static void on_first_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    copy(own.vectors, ((ucontext_t *)context)->uc_mcontext.fpregs, xsave_bytes);
}

static const void *map_file(const char *name, size_t size)
{
    return (void *)call(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, open(name, O_RDONLY));
}

static bool has_word(char **words, const char *word)
{
    while (*words && strcmp(*words, word))
        words++;
    return *words;
}

int main(int count, char **arguments)
{
    int rounds = count > 1 ? atoi(arguments[1]) : 1;
    int rights = PROT_READ | PROT_EXEC | (has_word(arguments, "writable") ? PROT_WRITE : 0);
    is_stepping = has_word(arguments, "step");
    forgets = has_word(arguments, "forget");

    map_at(CODE, MAX_CODE_BYTES, rights, open("code", O_RDONLY));
    map_at(TRACE, sizeof(struct trace), PROT_READ | PROT_WRITE, -1);
    for (int area = 0; area < AREA_COUNT; area++)
        map_at(areas[area], AREA_BYTES, PROT_READ | PROT_WRITE, -1);
    pool_file = open("pool", O_RDONLY);
    pool = map_file("pool", POOL_BYTES);
    marks = map_file("marks", MAX_CODE_BYTES);
    const uint64_t *entry = map_file("entries", MAX_CODE_BYTES);

    find_vector_parts();
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_first_signal, .sa_flags = SA_SIGINFO},
              NULL);
    raise(SIGUSR1);
    catch_signals();
    for (; *entry; entry++) {
        for (int run = 0; run < rounds * INPUTS; run++) {
            prepare(*entry, run % INPUTS);
            switch_to_sequence();
            print_outcome();
        }
    }
    flush();
    _exit(0);
}
