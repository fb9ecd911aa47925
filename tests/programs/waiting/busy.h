/* Work that lasts for a given time, so that a wait has the same share on any machine. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 150 };

static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec * 1e-6;
}

static inline __attribute__((always_inline)) void work_for(double milliseconds)
{
    unsigned long state = 1;
    for (double end = now() + milliseconds; now() < end;)
        for (int step = 0; step < 2000; step++) {
            state = state * 3 + 1;
            __asm__ volatile("" : "+r"(state));
        }
}

static __attribute__((noinline)) void busy(double milliseconds) { work_for(milliseconds); }
static __attribute__((noinline, unused)) void set_up(double milliseconds)
{
    work_for(milliseconds + 0.001);
}
