/* Finding the sites that make blocks very often, and whose blocks keep dying young. To enter those
 * is what slows a program, and they are mostly gone before the profiler looks. */
#pragma once
#include "sites.h"

/* It is prime, so that the calls of a loop all get their turn. */
enum { CALLS_PER_REVIEW = 251 };

struct size_range {
    uint64_t least, most;
};

/* What a site's reviews have shown since `start`. It follows one block at a time, the probe. */
struct churn {
    struct size_range skipped; /* `most` is 0 if none is */
    struct size_range probed;
    void *probe;
    uint64_t start, probe_birth;
    uint32_t reviews, deaths;
};

#pragma GCC visibility push(hidden)
extern struct churn churns[HEAP_SITES];
/* Call it for one in CALLS_PER_REVIEW of the blocks that are entered. */
void review_site(uint32_t site, void *block, size_t size);
#pragma GCC visibility pop

INLINE struct size_range skipped_sizes(uint32_t site) { return churns[site].skipped; }

INLINE bool is_skipped_size(uint32_t site, size_t size)
{
    if (!LOAD(table.sites[site].has_skipped_sizes))
        return false;
    struct size_range sizes = skipped_sizes(site);
    return sizes.least <= size && size <= sizes.most;
}
