#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>

#include "core_type.h"

#if defined(__x86_64__)
#include <cpuid.h>

enum { FEATURES_LEAF = 7, HYBRID_BIT = 15, CORE_TYPE_LEAF = 0x1a, CORE_TYPE_SHIFT = 24 };

struct question {
    int cpu, answer;
};

static void *ask_on_cpu(void *argument)
{
    struct question *question = argument;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(question->cpu, &only);
    unsigned eax, ebx, ecx, edx;
    if (sched_setaffinity(0, sizeof only, &only))
        question->answer = -errno;
    else if (__get_cpuid_count(CORE_TYPE_LEAF, 0, &eax, &ebx, &ecx, &edx))
        question->answer = eax >> CORE_TYPE_SHIFT;
    return NULL;
}

/* It asks in a thread of its own, so that the caller's affinity is never changed. */
int hwc_core_type(int cpu)
{
    struct question question = {.cpu = cpu};
    pthread_t thread;
    int error = pthread_create(&thread, NULL, ask_on_cpu, &question);
    if (error)
        return -error;
    pthread_join(thread, NULL);
    return question.answer;
}

int hwc_is_hybrid(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(FEATURES_LEAF, 0, &eax, &ebx, &ecx, &edx) && (edx >> HYBRID_BIT & 1);
}
#else
int hwc_core_type(int cpu __attribute__((unused))) { return 0; }
int hwc_is_hybrid(void) { return 0; }
#endif
