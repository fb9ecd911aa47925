#pragma once
#include <dlfcn.h>

#include "channel.h"

#define EXPORT __attribute__((visibility("default")))
/* The function that one of ours stands in for. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *found;                                                            \
        found ? found : (found = (__typeof__(name) *)dlsym(RTLD_NEXT, #name));                     \
    })

/* NULL unless this process is sampled. */
extern struct channel *channel;
/* Not the caller in a child of vfork, which has no timer and shares our variables. */
extern int process;

void take_signal(void);
void unblock_signal(void);
