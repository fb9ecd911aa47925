// False sharing: per-thread sums in a std::vector. Its 16 bytes are aligned to 16 by operator new,
// so they lie in one line.
#include "corpus.h"

#include <thread>
#include <vector>

static void accumulate(volatile double *sum) {
    const double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            *sum = *sum + 0.5 * i; // contended
}

int main() {
    std::vector<double> sums(2); // allocated
    std::vector<std::thread> threads;
    for (double &sum : sums)
        threads.emplace_back(accumulate, &sum);
    for (std::thread &thread : threads)
        thread.join();
}
