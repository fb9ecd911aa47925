// Each thread has a generator that was made with new. Main skips some until the first two are in
// one line.
#include "layouts.h"

#include <thread>
#include <vector>

struct Generator {
    uint64_t state;
    long drawn = 0;

    __attribute__((noipa)) uint64_t draw()
    {
        drawn++;
        return state = scramble(state, 1);
    }
};

int main(int argc, char **argv)
{
    const job job = job_from(argc, argv, 49000000);
    Generator *generators[MAX_THREADS];
    for (int id = 0; id < job.threads;) {
        generators[id] = new Generator{seed_for(id)};
        id += id > 0 || reinterpret_cast<uintptr_t>(generators[0]) % 64 < 32;
    }
    std::vector<std::thread> threads;
    for (int id = 0; id < job.threads; id++)
        threads.emplace_back([generator = generators[id], steps = job.steps] {
            for (long i = 0; i < steps; i++)
                generator->draw();
        });
    for (std::thread &thread : threads)
        thread.join();
}
