// Prints where a mixture of blocks lands, relative to the first, in main and in a thread.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>

struct alignas(128) Wide {
    char bytes[128];
};

static void allocate() {
    char *first = static_cast<char *>(malloc(24));
    printf("%#x\n", unsigned(uintptr_t(first) % 4096));
    void *kept = nullptr, *aligned;
    for (int round = 1; round < 60; round++) {
        kept = realloc(kept, 40 * round);
        if (posix_memalign(&aligned, 64, round))
            abort();
        void *blocks[] = {malloc(round), calloc(round, 9), new int[round], new Wide, kept, aligned};
        // Large blocks lie in mappings of their own, which the kernel places at random.
        for (void *block : blocks)
            printf("%#x ", unsigned((static_cast<char *>(block) - first) & 4095));
        free(blocks[round % 2]);
        puts("");
    }
}

int main() {
    allocate();
    std::thread(allocate).join();
}
