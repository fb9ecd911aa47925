// Two threads use data that lies on either side of a cache line's end. The argument says how the
// data is declared or allocated, which decides whether it could lie elsewhere.
#include <string>

#include "../corpus/corpus.h"

struct Pair {
    long hits, misses;
};
struct Slice {
    long sums[8];
};
struct alignas(64) AlignedSlice : Slice {};
struct Queue {
    char name[56];
    long head, tail;
};

// Its own section starts a line, which is the luck that nothing in its declaration promises.
__attribute__((section(".data.lucky"))) Queue queue;
asm(".pushsection .data.lucky, \"aw\"; .balign 128; .popsection");
alignas(64) Queue aligned_queue;

static void *count(void *own) {
    volatile long *counter = static_cast<long *>(own);
    for (double deadline = corpus_deadline(); corpus_now() < deadline;)
        for (int step = 0; step < BATCH; step++)
            __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
    return nullptr;
}

static void *sum(void *own) {
    Slice *slice = static_cast<Slice *>(own);
    for (double deadline = corpus_deadline(); corpus_now() < deadline;)
        for (int step = 0; step < BATCH; step++)
            __atomic_fetch_add(&slice->sums[step % 8], 1, __ATOMIC_RELAXED);
    return nullptr;
}

static void run(void *(*work)(void *), void *first, void *second) {
    pthread_t other = corpus_start(work, second);
    work(first);
    pthread_join(other, nullptr);
}

static bool lies_at(const void *data, uintptr_t offset) { return uintptr_t(data) % LINE == offset; }

// Blocks of one size may all fall at the same few offsets, so something else goes in between.
static void nudge() {
    static int tries;
    corpus_require(++tries < 1000, "a lucky address");
    void *volatile kept = malloc(24 + rand() % 64);
    (void)kept;
}

int main(int, char **arguments) {
    std::string how = arguments[1];
    if (how == "malloc") {
        Slice *slices;
        do nudge(), slices = static_cast<Slice *>(calloc(2, sizeof(Slice)));
        while (!lies_at(slices, 0));
        run(sum, slices, slices + 1);
    } else if (how == "new") {
        Pair *pairs;
        do nudge(), pairs = new Pair[2]();
        while (!lies_at(pairs, 48));
        run(count, pairs, pairs + 1);
    } else if (how == "blocks") {
        long *first, *second;
        do nudge(), first = new long(), second = new long();
        while (!lies_at(first, 48) || second != first + 4);
        run(count, first, second);
    } else if (how == "aligned_alloc") {
        Slice *slices = static_cast<Slice *>(aligned_alloc(LINE, 2 * sizeof(Slice)));
        run(sum, slices, slices + 1);
    } else if (how == "posix_memalign") {
        void *block;
        corpus_require(!posix_memalign(&block, 2 * LINE, 4 * LINE), "posix_memalign");
        run(sum, block, static_cast<Slice *>(block) + 2);
    } else if (how == "aligned_new") {
        AlignedSlice *slices = new AlignedSlice[2]();
        run(sum, slices, slices + 1);
    } else if (how == "by_hand") {
        uintptr_t block = uintptr_t(calloc(1, 2 * sizeof(Slice) + LINE - 1));
        Slice *slices = reinterpret_cast<Slice *>((block + LINE - 1) / LINE * LINE);
        run(sum, slices, slices + 1);
    } else if (how == "global") {
        corpus_require(lies_at(&queue, 0), "a lucky address");
        run(count, &queue.head, &queue.tail);
    } else if (how == "aligned_global") {
        run(count, &aligned_queue.head, &aligned_queue.tail);
    } else if (how == "stack") {
        alignas(16) Pair room[8] = {};
        Pair *pairs = room;
        while (!lies_at(pairs, 48))
            pairs++;
        run(count, pairs, pairs + 1);
    } else {
        return 2;
    }
}
