/* Finding the callers in copies of stacks. The caller supplies the rule for each address of code
 * when it is first needed: see hwcount/process_map/unwinding.py. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "records.h"

enum { HWC_MAX_CALLERS = 128 };

/* How to get a frame's canonical frame address (CFA): the stack pointer before its call. */
enum hwc_frame_kind {
    HWC_NO_CALLER,    /* it is the outermost frame, or its rule cannot be followed */
    HWC_FROM_SP,      /* the stack pointer plus `cfa_offset` */
    HWC_FROM_FP,      /* the frame pointer plus `cfa_offset` */
    HWC_SAVED_BY_FP,  /* the word at the frame pointer plus `cfa_offset` */
    HWC_FRAME_RECORD, /* the code has no rules, but the frame pointer may lead to its caller */
};

/* What lay at an address of code from one time until another. */
struct hwc_code_rule {
    uint64_t ip;
    int64_t since, until;
    int64_t cfa_offset;
    int64_t return_offset; /* from the CFA; 0 if the return address is in the link register */
    int64_t fp_offset;     /* from the CFA; 0 if the caller's frame pointer is in its register */
    int64_t fp_above_sp;   /* in case the frame pointer is not known, or -1 */
    int32_t space;
    int32_t place; /* -1 if no code was there */
    int32_t kind;
};

/* The innermost frame of a stack. `sp` is 0 if the registers are not known. */
struct hwc_first_frame {
    uint64_t sp, fp, link;
    int32_t space;
};

/* Chains of places form a tree. Node 0 is the empty chain, and each other adds one to its inner. */
struct hwc_chain_node {
    int32_t inner, place;
};

struct hwc_unwinder;
struct hwc_unwinder *hwc_unwinder_create(void);
void hwc_unwinder_destroy(struct hwc_unwinder *unwinder);
int hwc_unwinder_add_rule(struct hwc_unwinder *unwinder, const struct hwc_code_rule *rule);
const struct hwc_chain_node *hwc_unwinder_nodes(const struct hwc_unwinder *unwinder, size_t *count);

/* Some samples, with the buffer that their stacks and call chains lie in. */
struct hwc_unwinding {
    const char *buffer;
    size_t size, count;
    const struct hwc_sample *samples;
    const struct hwc_first_frame *frames;
    int32_t *nodes; /* gets each sample's chain of callers */

    size_t done;                 /* starts as 0 */
    size_t restored_bytes;       /* of the next sample's stack, if it has been restored */
    struct hwc_code_rule wanted; /* only `space`, `ip` and `since` are set */
};

/* Goes on until all are done, or a rule is wanted. Add that rule, and then call this again. */
int hwc_unwind(struct hwc_unwinder *unwinder, struct hwc_unwinding *work);
