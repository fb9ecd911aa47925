/* stack_ends CASE: allocates near the top of a stack, before and after the page behind it goes.
 * That page holds return addresses, as a neighbouring coroutine's saved context does. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define APART __attribute__((noipa))
enum { PAGE = 1 << 16, AREA = 8 * PAGE, STACK = 2 * PAGE, BLOCKS = 200000 };

static char *area; /* the small stack is at its start */
static long errno_changes;

APART static void allocate(void) {
    for (int i = 0; i < BLOCKS; i++) {
        errno = EDOM;
        void *volatile block = malloc(16);
        free(block);
        errno_changes += errno != EDOM;
    }
}

APART static void fill_with_return_addresses(void **words, size_t count) {
    while (count--)
        words[count] = __builtin_return_address(0);
}

static void *on_coroutine(void *unused) {
    ucontext_t inner, outer;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = area, .ss_size = STACK};
    inner.uc_link = &outer;
    makecontext(&inner, allocate, 0);
    swapcontext(&outer, &inner);
    return unused;
}

/* The stack pointer is the same as on the coroutine, or close to it. */
static void *deep_in_thread(void *unused) {
    size_t count = ((char *)__builtin_frame_address(0) - (area + STACK)) / sizeof(void *);
    void *words[count];
    fill_with_return_addresses(words, count);
    allocate();
    return unused;
}

static void in_thread(void *(*work)(void *), char *stack) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, area + AREA - stack);
    if (pthread_create(&thread, &attributes, work, NULL) || pthread_join(thread, NULL))
        abort();
}

static void handle(int number) {
    (void)number;
    allocate();
}

static void take_page_away(void) { mprotect(area + STACK, PAGE, PROT_NONE); }

int main(int argc, char **argv) {
    area = mmap(NULL, AREA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fill_with_return_addresses((void **)(area + STACK), PAGE / sizeof(void *));
    if (!strcmp(argv[argc - 1], "coroutine")) {
        on_coroutine(NULL);
        take_page_away();
        on_coroutine(NULL);
    } else if (!strcmp(argv[argc - 1], "smaller_thread")) {
        in_thread(deep_in_thread, area);
        take_page_away();
        in_thread(on_coroutine, area + STACK + PAGE);
    } else {
        sigaltstack(&(stack_t){.ss_sp = area, .ss_size = STACK}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGUSR1);
        take_page_away();
        raise(SIGUSR1);
    }
    printf("errno changed %ld times\n", errno_changes);
}
