// Two threads share one block falsely. CASE in the environment says what was allocated before it,
// mostly at the same address and through the same wrapper. It may be built as a library.
#include <cstring>
#include <ucontext.h>
#include <vector>

#include "corpus.h"

#define APART __attribute__((noipa))
enum { FEW = 100, MANY = 2000000, BYTES = 2 * sizeof(long) };

static volatile long *slots;

static void *count(void *number) {
    volatile long *slot = slots + (uintptr_t)number;
    for (double end = corpus_deadline(); corpus_now() < end;)
        for (int i = 0; i < BATCH; i++)
            __atomic_fetch_add(slot, 1, __ATOMIC_RELAXED);
    return nullptr;
}

APART static void share(void *block) {
    slots = (long *)block;
    corpus_run(count, count);
}

APART static void use(void *) {}

APART static void *checked_malloc(size_t size) {
    void *block = malloc(size);
    corpus_require(block != nullptr, "malloc");
    return block;
}

APART static void after_new() {
    for (int i = 0; i < FEW; i++) {
        std::vector<long> earlier(2);
        use(earlier.data());
    }
    std::vector<long> sums(2); // after_new
    share(sums.data());
}

APART static void after_wrapper(int earlier_blocks) {
    for (int i = 0; i < earlier_blocks; i++) {
        free(checked_malloc(BYTES));
        free(checked_malloc(BYTES));
    }
    void *block = checked_malloc(BYTES); // wrapper
    share(block);
    free(block);
}

// Three busy paths go through one wrapper at one depth of the stack, and none of them frees.
APART static void among_kept() {
    void *block = nullptr;
    for (int i = 0; i < MANY / 40; i++) {
        use(checked_malloc(BYTES));
        block = checked_malloc(BYTES); // among_kept
        use(checked_malloc(BYTES));
    }
    share(block);
}

APART static void on_coroutine(void (*work)()) {
    static char stack[1 << 18];
    ucontext_t inner, outer;
    getcontext(&inner);
    inner.uc_stack = {stack, 0, sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, work, 0);
    swapcontext(&outer, &inner);
}

// The block that lives on has the very path of those that die, but perhaps not their size.
APART static void last_of_many(int blocks, size_t last_size) {
    void *block = nullptr;
    for (volatile int left = blocks; left--;) {
        volatile size_t size = left ? BYTES : last_size; // so that the compiler keeps one call
        free(block);
        block = malloc(size); // last_of_many
        use(block);
    }
    share(block);
    free(block);
}

// A skipped block takes the address of a recorded one, just after it and just before another.
APART static void between_recorded() {
    for (int round = 0; round < 2; round++) {
        long *recorded = (long *)malloc(BYTES);
        for (double end = corpus_now() + 0.1; corpus_now() < end;)
            for (int i = 0; i < BATCH; i++)
                __atomic_fetch_add(recorded, 1, __ATOMIC_RELAXED);
        free(recorded);
        if (!round)
            last_of_many(MANY, BYTES);
    }
}

APART static void *grow(int depth) {
    void **node = (void **)malloc(BYTES); // recursion
    node[0] = depth ? grow(depth - 1) : nullptr;
    node[1] = depth ? grow(depth - 1) : nullptr;
    return node;
}

// No function here calls itself, yet there are 2^DEPTH paths.
template <int DEPTH> APART static void fan_out() {
    if constexpr (DEPTH) {
        fan_out<DEPTH - 1>();
        fan_out<DEPTH - 1>();
        use(nullptr);
    } else {
        free(checked_malloc(BYTES));
    }
}

int main() {
    auto is_case = [](const char *name) { return !strcmp(getenv("CASE"), name); };
    if (is_case("after_new"))
        after_new();
    if (is_case("wrapper"))
        after_wrapper(FEW);
    if (is_case("busy_wrapper"))
        after_wrapper(MANY);
    if (is_case("among_kept"))
        among_kept();
    if (is_case("coroutine"))
        on_coroutine(after_new);
    if (is_case("last_of_some"))
        last_of_many(MANY / 40, BYTES);
    if (is_case("larger_last"))
        last_of_many(MANY, 2 * BYTES);
    if (is_case("between_recorded"))
        between_recorded();
    if (is_case("recursion")) {
        grow(12);
        share(grow(0));
    }
    if (is_case("many_paths")) {
        fan_out<15>();
        after_wrapper(FEW);
    }
    return 0;
}
