/* pthread_getattr_np would give a stack's bounds, but it allocates. */
#define _GNU_SOURCE
#include "stack_bounds.h"

#include <pthread.h>
#include <sys/auxv.h>

#include "../common/readable.h"

enum {
    VERDICT_BITS = 12,
    /* A page that is deeper than this is taken to be of another stack. */
    MAX_DEPTH_PAGES = 512,
    MAX_CHECKS_OF_OTHER_STACKS = 100000,
    DESCRIPTOR_BYTES = 1024, /* the id lies within so many */
    CLOCK_KIND_BITS = 3,
};

intptr_t thread_id_offset;
static uint64_t main_thread, main_stack_top;
/* Each is the hash of a page and a thread. Its low bit says whether that is the thread's stack. */
static uint64_t verdicts[1 << VERDICT_BITS];
static uint32_t checks_of_other_stacks;

/* No function gives the id without a call. But a thread's clock is made from it, so the clock of a
 * descriptor that is filled with its own offsets shows which field that is. */
static void find_thread_id(void)
{
    uint32_t offsets[DESCRIPTOR_BYTES / sizeof(uint32_t)] ALIGNED(64);
    for (size_t index = 0; index < ARRAY_LENGTH(offsets); index++)
        offsets[index] = index * sizeof *offsets;
    clockid_t clock;
    if (pthread_getcpuclockid((pthread_t)offsets, &clock))
        return;
    uint32_t offset = ~clock >> CLOCK_KIND_BITS;
    if (offset < DESCRIPTOR_BYTES)
        thread_id_offset = (uintptr_t)pthread_self() + offset - thread_pointer();
}

void start_stack_bounds(void)
{
    main_thread = thread_pointer();
    main_stack_top = getauxval(AT_EXECFN);
    find_thread_id();
}

static bool is_readable_page(uint64_t page)
{
    int saved_errno = errno;
    bool answer = readable(page * MIN_PAGE_BYTES);
    errno = saved_errno;
    return answer;
}

INLINE uint64_t hash_of_page(uint64_t page, uint64_t thread)
{
    return (page ^ thread) * HASH_MULTIPLIER << 1;
}

INLINE uint64_t *verdict_of(uint64_t hash) { return &verdicts[hash >> (64 - VERDICT_BITS)]; }

/* Whether no guard page or gap lies between this page and the top of the thread's stack. Except in
 * the main thread, the thread pointer points there. */
static bool is_own_stack(uint64_t page)
{
    uint64_t pointer = thread_pointer();
    uint64_t top = (pointer == main_thread ? main_stack_top : pointer) / MIN_PAGE_BYTES;
    if (top - page > MAX_DEPTH_PAGES)
        return false;
    uint64_t thread = thread_id() * HASH_MULTIPLIER;
    bool is_own = true;
    for (uint64_t above = page; is_own && above < top; above++) {
        uint64_t hash = hash_of_page(above, thread), verdict = LOAD(*verdict_of(hash));
        if (verdict >> 1 == hash >> 1) {
            is_own = verdict & 1;
            break;
        }
        is_own = is_readable_page(above);
    }
    uint64_t hash = hash_of_page(page, thread);
    if (LOAD(*verdict_of(hash)) != (hash | is_own))
        STORE(*verdict_of(hash), hash | is_own);
    return is_own;
}

INLINE uint64_t page_above(const uint64_t *stack) { return (uintptr_t)stack / MIN_PAGE_BYTES + 1; }

bool window_stays_readable(const uint64_t *stack)
{
    return words_in_page(stack) >= WINDOW_WORDS || is_own_stack(page_above(stack));
}

unsigned readable_words(const uint64_t *stack)
{
    bool is_whole = window_stays_readable(stack) || is_readable_page(page_above(stack));
    return is_whole ? WINDOW_WORDS : words_in_page(stack);
}

unsigned words_to_match(const uint64_t *stack)
{
    if (window_stays_readable(stack))
        return WINDOW_WORDS;
    if (LOAD(checks_of_other_stacks) >= MAX_CHECKS_OF_OTHER_STACKS)
        return words_in_page(stack);
    FETCH_INCREMENT(checks_of_other_stacks);
    return readable_words(stack);
}
