/* The quick path of every feed. A permit says that a thread's reads, or its writes, of a line would
 * change nothing in the model, so the feed need not report them.
 *
 * Each thread has two direct-mapped tables. An entry holds minus the address of the line that it
 * permits, so adding an address to it gives the offset in that line. One comparison then shows both
 * that it is the right line, and that the access does not run into the next one. An empty entry
 * permits only the first line of memory, which no program has. */
#pragma once
#include <stdint.h>

/* The bits of an access's `op`. An atomic update has both. */
enum { READS = 1, WRITES = 2 };

enum { PERMIT_SHIFT = 6, PERMIT_BYTES = 1 << PERMIT_SHIFT };
enum { MAX_PERMIT_BITS = 16, PERMIT_ENTRIES = 1 << MAX_PERMIT_BITS }; /* of an index */

struct permits {
    uint64_t reads[PERMIT_ENTRIES];
    uint64_t gap[40]; /* keeps a line's two entries out of one set of the real cache */
    uint64_t writes[PERMIT_ENTRIES];
};
