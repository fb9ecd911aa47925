/* How hwcount's code inside a program asks the counting model for something. The request is a
 * system call that does nothing by itself, and that a feed sees and answers: rt_sigprocmask with no
 * masks. Its first argument is MODEL_MAGIC, and a fifth points to a struct model_call.
 *
 * A call without arguments would not do. The program's own would find them still in the registers.
 */
#pragma once
#include <stdint.h>

#include "ledger.h"

/* "hwmodel1" */
#define MODEL_MAGIC 0x316c65646f6d7768
#define ASK_MODEL(call) syscall(SYS_rt_sigprocmask, MODEL_MAGIC, NULL, NULL, 8L, call)

enum model_request {
    MODEL_PAUSE,  /* stops counting the calling thread. The result says whether it had stopped. */
    MODEL_RESUME, /* counts it again */
    MODEL_READ,   /* stores its counts */
    /* These are for a process that models itself. See csrc/translated_counts/holds.c. */
    MODEL_FIND_TRANSLATOR, /* the result says whether there is one */
    MODEL_ATTACH,          /* to a new one */
    MODEL_HOLD,            /* fails with -EBUSY if caches of another shape are in use */
    MODEL_RELEASE,         /* after the last, the model lingers */
    MODEL_END_LINGERING,   /* unless something has a hold */
    MODEL_PUBLISH,         /* brings every thread's record up to date */
};

/* The second is the result of a hold that has brought the calling thread in, and left it paused. */
enum { UNANSWERED = -1000, HAS_JOINED = 1 };

struct model_call {
    enum model_request request;
    int32_t file;                          /* for MODEL_ATTACH: the channel's descriptor */
    const struct model_settings *settings; /* for MODEL_HOLD */
    uint64_t *counts;                      /* for MODEL_READ: room for COUNT_KINDS */

    int32_t result;    /* it begins as UNANSWERED */
    int32_t departure; /* the process's, as in csrc/translated/channel.h */
    const struct ledger *ledger;
};
