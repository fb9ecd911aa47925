// Each thread reports its progress in its own element of a std::vector. The first two are in one
// line, since operator new aligns to 16 bytes.
#include "layouts.h"

#include <atomic>
#include <thread>
#include <vector>

struct Progress {
    std::atomic<int> done{0};
    std::atomic<int> failed{0};
};

static void check_records(Progress &progress, uint64_t record, long steps)
{
    for (long i = 0; i < steps; i++) {
        record = scramble(record, 6);
        if (record % 64 == 0)
            progress.failed++;
        progress.done++;
    }
}

int main(int argc, char **argv)
{
    const job job = job_from(argc, argv, 6400000);
    std::vector<Progress> progress(job.threads);
    std::vector<std::thread> threads;
    for (int id = 0; id < job.threads; id++)
        threads.emplace_back(check_records, std::ref(progress[id]), seed_for(id), job.steps);
    for (std::thread &thread : threads)
        thread.join();
    printf("%d\n", progress[0].failed.load());
}
