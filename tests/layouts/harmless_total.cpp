// Each OpenMP thread sums into its own element. The compiler keeps the sum in a register, and only
// stores it after each addition, since the input might overlap it.
#include "layouts.h"

#include <omp.h>
#include <vector>

struct Energy {
    double total;
};

alignas(64) static Energy energies[MAX_THREADS];

__attribute__((noipa)) static void add_up(Energy &energy, const double *speeds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        energy.total = energy.total * 0.999 + speeds[i] * speeds[i];
}

int main(int argc, char **argv)
{
    const job job = job_from(argc, argv, 51000);
    const std::vector<double> speeds(2048, 1.5);
#pragma omp parallel num_threads(job.threads)
    for (long i = 0, steps = job.steps; i < steps; i++)
        add_up(energies[omp_get_thread_num()], speeds.data(), speeds.size());
    printf("%f\n", energies[0].total);
}
