/* What the counting model counts. events/model.toml makes the presets from these. */
#pragma once
#include <stdint.h>

enum count_kind {
    /* The instruction mix, which follows from the code and from how often each part of it ran. */
    COUNT_INSTRUCTIONS,
    COUNT_LOADS,
    COUNT_STORES,
    COUNT_BRANCHES,
    COUNT_CONDITIONAL_BRANCHES,
    COUNT_FP_INSTRUCTIONS,
    COUNT_SP_OPERATIONS,
    COUNT_DP_OPERATIONS,
    COUNT_OTHER_FP_OPERATIONS, /* of half or extended precision */
    COUNT_SP_VECTOR_INSTRUCTIONS,
    COUNT_DP_VECTOR_INSTRUCTIONS,
    COUNT_VECTOR_INSTRUCTIONS,

    COUNT_BRANCHES_NOT_TAKEN,

    /* These need MODELS_L1. An instruction that reads and then writes misses as a load. */
    COUNT_FURTHER_ACCESSES, /* those of a gather or a string instruction, after its first */
    COUNT_L1_LOAD_MISSES,
    COUNT_L1_STORE_MISSES,

    /* This needs MODELS_TLB. */
    COUNT_TLB_MISSES,

    /* These need MODELS_L2. */
    COUNT_L2_LOAD_MISSES,
    COUNT_L2_STORE_MISSES,
    COUNT_LOADS_OF_MODIFIED,  /* another thread's cache had the line, and had changed it */
    COUNT_TRANSFERS,          /* misses on a line that one other cache had to itself */
    COUNT_OWNERSHIP_REQUESTS, /* stores to a line that the thread did not have to itself */
    COUNT_UPGRADES,           /* those of them for which it had a shared copy */
    COUNT_CLEAN_REQUESTS,     /* those of them for which no other cache had a changed copy */
    COUNT_INVALIDATIONS,      /* those of them that took the line from another cache */
    COUNT_SNOOPS,             /* accesses that needed a transfer, an invalidation or both */
    COUNT_KINDS
};

/* The kinds of the mix come first. */
enum { MIX_KINDS = 12, OTHER_KINDS = 14 };

/* What one run of an instruction adds to each of those. */
struct mix {
    uint8_t counts[MIX_KINDS];
};

/* The parts of the model. Each one that is left out saves time. */
enum { MODELS_BRANCHES = 1, MODELS_L1 = 2, MODELS_TLB = 4, MODELS_L2 = 8 };

enum { MODEL_LINE_BYTES = 64, TLB_SETS = 128, TLB_WAYS = 16 };

struct cache_level {
    uint32_t sets, ways;
};

struct model_settings {
    uint32_t parts; /* MODELS_TLB and MODELS_L2 come with MODELS_L1 */
    struct cache_level l1, l2;
};
