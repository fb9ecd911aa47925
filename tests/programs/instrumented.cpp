// Two OpenMP threads copy, fill, lock and add. The status is 0 if every total is right.
#include <omp.h>

#include <atomic>
#include <cstring>
#include <mutex>

alignas(64) char copied[2][24];
alignas(64) char filled[2][24];
alignas(64) double sum;
alignas(64) std::atomic<long> counter;
alignas(64) std::mutex guard;
alignas(64) std::atomic<__int128> wide;

int main() {
    const long rounds = 200000;
#pragma omp parallel num_threads(2)
    {
        int self = omp_get_thread_num();
        char text[24] = "text";
        for (long round = 0; round < rounds; round++) {
            // One thread must not get through its rounds while the other has no CPU.
            if (round % 2000 == 0) {
#pragma omp barrier
            }
            std::memcpy(copied[self], text, sizeof text);
            std::memset(filled[self], round, sizeof text);
#pragma omp atomic
            sum += 1;
            counter++;
            guard.lock();
            guard.unlock();
            for (__int128 seen = wide; !wide.compare_exchange_weak(seen, seen + 1);) {
            }
        }
    }
    return !(sum == 2 * rounds && counter == 2 * rounds && wide == 2 * rounds);
}
