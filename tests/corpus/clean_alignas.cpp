// Clean: two std::atomic members, each updated by one thread and given its own line by alignas.
#include "corpus.h"

#include <atomic>
#include <thread>

struct Progress {
    alignas(LINE) std::atomic<long> produced{0};
    alignas(LINE) std::atomic<long> consumed{0};
};

Progress progress;

static void advance(std::atomic<long> *counter) {
    const double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            counter->fetch_add(1, std::memory_order_relaxed);
}

int main() {
    std::thread producer(advance, &progress.produced), consumer(advance, &progress.consumed);
    producer.join();
    consumer.join();
}
