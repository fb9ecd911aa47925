/* awkward NAME [LIBRARY]: things that a program may do in the middle of being instrumented. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

enum { TIMES = 100, STACK = 1 << 16, PATIENCE = 20 };
static _Alignas(64) volatile long slots[3];
static sigjmp_buf start;
static pthread_mutex_t mutex;
static mtx_t c11_mutex;

#define APART __attribute__((noinline)) void
APART add(void) { __atomic_fetch_add(slots, 1, __ATOMIC_RELAXED); }
APART take(const struct timespec *deadline) { pthread_mutex_timedlock(&mutex, deadline); }
APART take_c11(void) { mtx_lock(&c11_mutex); }
APART afterwards(void) {
    for (int round = 0; round < 1000; round++)
        slots[0] = round;
}

static void *spin(void *slot) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;)
        ++*(volatile long *)slot;
    return NULL;
}

/* It leaves the timer's signal to the first thread. */
static pthread_t start_rival(int slot) {
    sigset_t timer;
    pthread_t rival;
    sigemptyset(&timer);
    sigaddset(&timer, SIGVTALRM);
    pthread_sigmask(SIG_BLOCK, &timer, NULL);
    pthread_create(&rival, NULL, spin, (void *)&slots[slot]);
    pthread_sigmask(SIG_UNBLOCK, &timer, NULL);
    return rival;
}

static void jump_back(int number) { siglongjmp(start, number); }

static void jump(void) {
    static volatile int jumps;
    start_rival(1);
    signal(SIGVTALRM, jump_back);
    sigsetjmp(start, 1);
    if (jumps++ < TIMES / 4) {
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 1}, NULL);
        for (;;)
            slots[0]++;
    }
}

static void cancel(void) {
    for (int round = 0; round < TIMES; round++) {
        pthread_t rivals[] = {start_rival(1), start_rival(2)};
        usleep(500);
        for (int index = 0; index < 2; index++) {
            pthread_cancel(rivals[index]);
            pthread_join(rivals[index], NULL);
        }
    }
}

static void contend(void) {
    for (long before = slots[1]; slots[1] < before + TIMES;)
        slots[0]++;
}

/* Its outermost frame pointer leads to a guard page. */
static void coroutine(void) {
    ucontext_t inner, outer;
    char *stack = mmap(NULL, 2 * STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, STACK, PROT_READ | PROT_WRITE);
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    inner.uc_link = &outer;
    makecontext(&inner, contend, 0);
#ifdef __x86_64__
    inner.uc_mcontext.gregs[REG_RBP] = (long)(stack + STACK);
#endif
    start_rival(1);
    swapcontext(&outer, &inner);
}

/* The threads meet on two CPUs only at the start. */
static void crowd(void) {
    pthread_t rival = start_rival(1);
    cpu_set_t one = {0};
    usleep(1000);
    CPU_SET(sched_getcpu(), &one);
    pthread_setaffinity_np(rival, sizeof one, &one);
    pthread_setaffinity_np(pthread_self(), sizeof one, &one);
    while (clock() < CLOCKS_PER_SEC / 5)
        slots[0]++;
}

static void *load(void *path) {
    void *library = dlopen(path, RTLD_NOW);
    ((void (*)(void))dlsym(library, "work"))();
    dlclose(library);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t loader;
    alarm(PATIENCE);
    if (!strcmp(argv[1], "jump")) {
        jump();
    } else if (!strcmp(argv[1], "cancel")) {
        cancel();
    } else if (!strcmp(argv[1], "coroutine")) {
        coroutine();
    } else if (!strcmp(argv[1], "crowd")) {
        crowd();
    } else if (!strcmp(argv[1], "last")) {
        mtx_init(&c11_mutex, mtx_plain);
        add(), take(&(struct timespec){0}), take_c11();
    } else {
        pthread_create(&loader, NULL, load, argv[argc - 1]);
        pthread_join(loader, NULL);
    }
    afterwards();
    return 0;
}
