/* The signal source's preloaded library, which gives each thread of a command a timer. */
#pragma once
#include <dlfcn.h>

#include "../common/channel.h"
#include "../common/compiler.h"

/* The function that one of ours stands in for. */
#define REAL(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *found;                                                            \
        found ? found : (found = (__typeof__(name) *)dlsym(RTLD_NEXT, #name));                     \
    })

/* NULL unless this process is sampled. */
extern struct channel *channel;
/* This differs from getpid() in a child of vfork, which has no timer and shares our variables. */
extern int sampled_pid;

void take_signal(void);
void unblock_signal(void);
