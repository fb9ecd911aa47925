/* The ways between translated code and the runtime's C. */
#define _GNU_SOURCE
#include "runtime.h"

/* The assembly cannot ask for an offset, so each is stated and checked. */
#define OFFSET(name, member, value)                                                                \
    _Static_assert(offsetof(struct guest, member) == value, #member);                              \
    __asm__(".set " #name ", " #value)

OFFSET(SAVED_RAX, state.registers[RAX], 0);
OFFSET(SAVED_RCX, state.registers[RCX], 8);
OFFSET(SAVED_RSP, state.registers[RSP], 32);
OFFSET(SAVED_R11, state.registers[R11], 88);
OFFSET(SELF, self, 288);
OFFSET(STATUS_FLAGS, status_flags, 296);
OFFSET(OTHER_FLAGS, other_flags, 304);
OFFSET(RESUME, resume, 312);
OFFSET(PROGRAM_IP, ip, 320);
OFFSET(DEFERRED, deferred, 328);
OFFSET(UNBLOCKING, unblocking, 336);
OFFSET(SIGNAL_STACK, signal_stack, 344);
OFFSET(SIGNAL_STACK_SIZE, signal_stack_size, 352);
OFFSET(EARLIER_MASK, earlier_mask, 360);
_Static_assert(offsetof(struct native_frame, ip) == 72 && sizeof(struct native_frame) == 208,
               "the frame");
__asm__(".set FRAME_IP, 72\n.set FRAME_BYTES, 208");

#define USED __attribute__((used, visibility("hidden")))
USED struct stop branch_miss_stop = {.operand.kind = STOP_BRANCH_MISS};
USED struct stop resume_stop = {.operand.kind = STOP_RESUME};
USED struct stop after_syscall_stop = {.operand.kind = STOP_AFTER_SYSCALL};

/* clang-format off */
#define LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"
#define STRING(text) #text
#define NUMBER(macro) "$" STRING(macro)

/* All the registers but %rax, %rcx, %rsp and %r11, each with its offset. */
#define OTHER_REGISTERS(move)                                                                      \
    move(rdx, 16) move(rbx, 24) move(rbp, 40) move(rsi, 48) move(rdi, 56) move(r8, 64)             \
    move(r9, 72) move(r10, 80) move(r12, 96) move(r13, 104) move(r14, 112) move(r15, 120)
#define SAVE(name, offset) "mov %" #name ", %gs:" #offset "\n"
#define RESTORE(name, offset) "mov %gs:" #offset ", %" #name "\n"
#define POP(name) "pop %" #name "\n.cfi_adjust_cfa_offset -8\n"

__asm__(
    ".pushsection .text\n"

    /* An indirect branch found no entry for its target. It has saved %rcx. */
    LABEL(branch_miss)
    "mov %gs:SAVED_RCX, %rcx\n"
    "lea branch_miss_stop(%rip), %r11\n"

    /* %r11 points to a stop, and the other registers are the program's. */
    LABEL(enter_runtime)
    "mov %rax, %gs:SAVED_RAX\n"
    "lahf\n"
    "seto %al\n"
    "mov %rax, %gs:STATUS_FLAGS\n"
    "mov %rcx, %gs:SAVED_RCX\n"
    "mov %rsp, %gs:SAVED_RSP\n"
    OTHER_REGISTERS(SAVE)
    ".Lswitch_stacks:\n"
    "mov %r11, %rbx\n"
    "mov %gs:SAVED_RSP, %rax\n"
    "sub %gs:SIGNAL_STACK, %rax\n"
    "cmp %gs:SIGNAL_STACK_SIZE, %rax\n"
    "jb .Lon_signal_stack\n"
    ".Lcall_runtime:\n"
    "mov %gs:SELF, %rsp\n"
    "pushfq\n"
    "pop %rax\n"
    "mov %rax, %gs:OTHER_FLAGS\n"
    "cld\n"
    "mov %rbx, %rdi\n"
    "mov %rsp, %rsi\n"
    "call handle_stop\n"

    /* %rax points to the code that is to run with the program's registers. */
    ".Lleave_runtime:\n"
    "mov %rax, %gs:RESUME\n"
    "mov %gs:SAVED_RSP, %rsp\n"
    "cmpq $0, %gs:UNBLOCKING\n"
    "jne .Lunblock\n"
    ".Lrestore:\n"
    "testl $0x400, %gs:OTHER_FLAGS\n"
    "jz 1f\n"
    "std\n"
    "1: mov %gs:STATUS_FLAGS, %rax\n"
    "add $127, %al\n" /* which overflows if seto gave 1 */
    "sahf\n"
    OTHER_REGISTERS(RESTORE)
    "mov %gs:SAVED_RAX, %rax\n"
    "mov %gs:SAVED_RCX, %rcx\n"
    "mov %gs:SAVED_R11, %r11\n"
    "jmp *%gs:RESUME\n"

    ".Lunblock:\n"
    "mov " NUMBER(SYS_rt_sigprocmask) ", %eax\n"
    "mov $1, %edi\n" /* SIG_UNBLOCK */
    "mov %gs:SELF, %rsi\n"
    "add $UNBLOCKING, %rsi\n"
    "xor %edx, %edx\n"
    "mov $8, %r10d\n"
    "syscall\n"
    LABEL(after_unblocking)
    "movq $0, %gs:UNBLOCKING\n"
    "jmp .Lrestore\n"

    /* Once the thread is off the program's signal stack, the kernel takes that stack to be free,
     * and would put the next signal's frame over the one that is being handled. */
    ".Lon_signal_stack:\n"
    "mov " NUMBER(SYS_rt_sigprocmask) ", %eax\n"
    "xor %edi, %edi\n" /* SIG_BLOCK */
    "lea all_but_faults(%rip), %rsi\n"
    "mov %gs:SELF, %rdx\n"
    "add $EARLIER_MASK, %rdx\n"
    "mov $8, %r10d\n"
    "syscall\n"
    "mov (%rdx), %rax\n"
    "not %rax\n"
    "and (%rsi), %rax\n"
    "or %rax, %gs:DEFERRED\n"
    "jmp .Lcall_runtime\n"

    LABEL(resume_guest)
    "lea resume_stop(%rip), %r11\n"
    "jmp .Lswitch_stacks\n"

    /* A call that may block. A deferred signal must go first, or it could wait for ever. One that
     * comes from here to after_syscall finds the program's own registers, and is not deferred. */
    LABEL(syscall_window)
    "mov %gs:DEFERRED, %rcx\n"
    "jrcxz .Lsyscall\n"
    "jmp .Lresume_at_ip\n"
    LABEL(syscall_instruction)
    ".Lsyscall: syscall\n"
    LABEL(after_syscall)
    "lea after_syscall_stop(%rip), %r11\n"
    "jmp enter_runtime\n"

    LABEL(return_from_signal)
    "mov %gs:SAVED_RSP, %rsp\n"
    "mov " NUMBER(SYS_rt_sigreturn) ", %eax\n"
    "syscall\n"
    LABEL(after_sigreturn)
    ".Lresume_at_ip:\n"
    "mov %r11, %gs:SAVED_R11\n"
    "lea resume_stop(%rip), %r11\n"
    "jmp enter_runtime\n"

    /* All signals are blocked. The call is made on the program's stack, so that the child has the
     * right one whether or not it is given its own. */
    LABEL(clone_guest)
    "push %rbx\n"
    "push %rbp\n"
    "mov %rdi, %rbx\n"
    "mov %rsp, %rbp\n"
    "mov %gs:SAVED_RAX, %rax\n"
    RESTORE(rdi, 56) RESTORE(rsi, 48) RESTORE(rdx, 16) RESTORE(r10, 80) RESTORE(r8, 64)
    "mov %gs:SAVED_RSP, %rsp\n"
    "syscall\n"
    "test %rax, %rax\n"
    "jz 1f\n"
    "mov %rbp, %rsp\n"
    "pop %rbp\n"
    "pop %rbx\n"
    "ret\n"
    "1: mov %rsp, SAVED_RSP(%rbx)\n"
    "mov %rbx, %rsp\n"
    "mov %rbx, %rdi\n"
    "call start_child\n"
    "jmp .Lleave_runtime\n"

    /* The guest may be given to another thread at once, and a signal may bring this one back into
     * translated code at any of the later instructions. So they use only the program's stack. */
    LABEL(return_to_native)
    ".cfi_startproc\n"
    ".cfi_signal_frame\n"
    "mov 24(%rsi), %rbx\n mov 40(%rsi), %rbp\n mov 64(%rsi), %r8\n mov 72(%rsi), %r9\n"
    "mov 96(%rsi), %r12\n mov 104(%rsi), %r13\n mov 112(%rsi), %r14\n mov 120(%rsi), %r15\n"
    "mov %rdi, %rsp\n"
    ".cfi_def_cfa_offset FRAME_BYTES\n"
    ".cfi_rel_offset %rip, FRAME_IP\n"
    "movl $0, (%rdx)\n" /* NO_THREAD */
    "mov " NUMBER(SYS_rt_sigprocmask) ", %eax\n"
    "mov $1, %edi\n" /* SIG_UNBLOCK */
    "mov %rsp, %rsi\n"
    "xor %edx, %edx\n"
    "mov $8, %r10d\n"
    "syscall\n"
    POP(rax) /* which was the mask */
    POP(rax) POP(rcx) POP(rdx) POP(rsi) POP(rdi) POP(r10) POP(r11)
    "popfq\n"
    ".cfi_adjust_cfa_offset -8\n"
    "ret $FRAME_BYTES - FRAME_IP - 8\n"
    ".cfi_endproc\n"

    /* The library's constructor. It returns to the loader in translated code. */
    ".Lconstructor:\n"
    "mov %rsi, %rdi\n"
    "mov %rdx, %rsi\n"
    "lea start_process(%rip), %rdx\n"

    /* It calls %rdx, and returns in translated code if that has made the thread a guest. */
    LABEL(call_and_enter)
    "push %rax\n"
    "call *%rdx\n"
    "pop %rcx\n"
    "test %al, %al\n"
    "jnz 1f\n"
    "ret\n"
    "1: popq %gs:PROGRAM_IP\n"
    "jmp .Lresume_at_ip\n"
    ".popsection\n"

    ".pushsection .init_array, \"aw\"\n"
    ".balign 8\n"
    ".quad .Lconstructor\n"
    ".popsection\n");
