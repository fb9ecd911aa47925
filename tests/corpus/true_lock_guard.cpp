// True sharing: both threads take one std::mutex through std::lock_guard.
#include "corpus.h"

#include <mutex>
#include <thread>

struct alignas(LINE) Ledger {
    std::mutex lock;
    long entries = 0;
};

Ledger ledger;

static void record() {
    const double end = corpus_deadline();
    while (corpus_now() < end)
        for (int i = 0; i < BATCH; i++) {
            std::lock_guard<std::mutex> guard(ledger.lock); // contended
            ledger.entries++;                               // contended
        } // contended
}

int main() {
    std::thread a(record), b(record);
    a.join();
    b.join();
}
