/* signal_habits CASE: does something lawful with signals, then works. It fails if disturbed. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static jmp_buf back;

static void leave(int number) { longjmp(back, number); }

int main(int argc, char **argv) {
    sigset_t all;
    sigfillset(&all);
    if (!strcmp(argv[1], "small_stack")) {
        char *pages = mmap(NULL, 1 << 17, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(pages + (1 << 16), 1 << 16, PROT_READ | PROT_WRITE);
        sigaltstack(&(stack_t){.ss_sp = pages + (1 << 16), .ss_size = 2048}, NULL);
    } else if (!strcmp(argv[1], "reset")) {
        for (int number = 1; number < NSIG; number++) {
            sigset(number, SIG_DFL);
            sysv_signal(number, SIG_DFL);
        }
    } else if (!strcmp(argv[1], "vfork")) {
        signal(SIGRTMAX - 3, SIG_IGN);
        if (!vfork()) {
            signal(SIGRTMAX - 3, SIG_DFL);
            _exit(0);
        }
        raise(SIGRTMAX - 3);
    } else {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leave, .sa_mask = all}, NULL);
        if (!setjmp(back))
            raise(SIGUSR1);
    }
    while (clock() < CLOCKS_PER_SEC / 20)
        for (volatile int i = 0; i < 100000; i++)
            ;
    return sigtimedwait(&all, NULL, &(struct timespec){0}) != -1;
}
