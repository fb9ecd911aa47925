#include <atomic>
#include <thread>
#include <vector>

#include "corpus.h"

struct Worker {
    std::atomic<long> done{0};

    void run() {
        for (double end = corpus_deadline(); corpus_now() < end;)
            for (int i = 0; i < BATCH; i++)
                done.fetch_add(1, std::memory_order_relaxed);
    }
};

int main() {
    std::vector<Worker> workers(2);
    std::thread one(&Worker::run, &workers[0]), other(&Worker::run, &workers[1]);
    one.join();
    other.join();
}
