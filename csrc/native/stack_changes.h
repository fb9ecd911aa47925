/* A sample's copy of its stack is mostly the same as that of its thread's previous sample. So the
 * spool keeps only the top of each copy whole, and of the rest only the words that have changed.
 *
 * The writer and the reader each keep a `struct hwc_known_stacks`. The reader must take the samples
 * in the order in which they were written. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "../common/stack_copy.h"
#include "records.h"

/* This bit of a sample's misc says that changes follow the filled part of its stack. */
enum { HWC_MISC_STACK_CHANGES = 1 << 8 };

enum { HWC_KNOWN_STACK_PAGES = 1024, HWC_STACK_PAGE_WORDS = 512 };

/* The last value seen in each word of the stacks. Pages that collide here only cost more changes.
 * It starts as zeros. */
struct hwc_known_stacks {
    uint64_t pages[HWC_KNOWN_STACK_PAGES][HWC_STACK_PAGE_WORDS];
};

/* Copies records to `out` with their stacks shortened, and returns the length of the result. `out`
 * must have room for twice `size`. */
size_t hwc_shorten_stacks(struct hwc_known_stacks *known, const struct hwc_format *format,
                          const char *records, size_t size, char *out);

/* Puts a sample's whole copy of its stack in `out`, which has room for HWC_STACK_BYTES, and returns
 * its length. The sample lies in `buffer`, and has HWC_MISC_STACK_CHANGES. */
size_t hwc_restore_stack(struct hwc_known_stacks *known, const char *buffer, size_t size,
                         const struct hwc_sample *sample, uint64_t *out);
