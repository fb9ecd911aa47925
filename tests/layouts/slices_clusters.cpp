// The assignment step of k-means. Each OpenMP thread counts the members of the clusters in its own
// slice of a std::vector. The slices are 20 bytes long, so two meet in a line wherever it starts.
#include "layouts.h"

#include <omp.h>
#include <vector>

constexpr int clusters = 5;

static int nearest(uint64_t point) { return (point >> 48) * clusters >> 16; }

int main(int argc, char **argv)
{
    const job job = job_from(argc, argv, 7200000);
    std::vector<int> members(job.threads * clusters);
#pragma omp parallel num_threads(job.threads)
    {
        int *own = &members[omp_get_thread_num() * clusters];
        uint64_t point = seed_for(omp_get_thread_num());
        for (long i = 0, steps = job.steps; i < steps; i++) {
            point = scramble(point, 2);
#pragma omp atomic
            own[nearest(point)]++;
        }
    }
    printf("%d\n", members[0]);
}
