// False sharing: two std::atomic members of one object, each updated by one thread.
#include "corpus.h"

#include <atomic>
#include <thread>

struct alignas(LINE) Progress {
    std::atomic<long> produced{0};
    std::atomic<long> consumed{0};
};

Progress progress;

static void produce() {
    const double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            progress.produced.fetch_add(1, std::memory_order_relaxed); // contended
}

static void consume() {
    const double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++)
            ++progress.consumed; // contended
}

int main() {
    std::thread producer(produce), consumer(consume);
    producer.join();
    consumer.join();
}
