/* Telling apart the paths of calls by which the allocator is reached. Its direct caller is not
 * enough, since that is often a wrapper such as operator new, xmalloc or a container's code. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "../common/compiler.h"
#include "../common/heap_table.h"

/* How many return addresses on the stack a site may have. */
enum { MAX_SITE_DEPTH = 24 };
enum { MALLOC_ALIGNMENT = _Alignof(max_align_t) };

/* One call to the allocator. */
struct call {
    uint64_t pc, fp;
    const uint64_t *stack;
    size_t size, alignment;
};

#pragma GCC visibility push(hidden)
extern struct heap_table table;

/* Finds or makes the deepest site that fits the call. Returns its number, or 0 if there is none. */
uint32_t find_site(const struct call *call);
uint32_t common_ancestor(uint32_t first, uint32_t second);

/* Whether the word points just behind a call instruction. It changes errno. */
bool is_return_address(uint64_t word);
#pragma GCC visibility pop
