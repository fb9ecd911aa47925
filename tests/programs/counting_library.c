#include <omp.h>

void count_in(long *first, long *second, double seconds) {
    double end = omp_get_wtime() + seconds;
#pragma omp parallel num_threads(2)
    {
        volatile long *own = omp_get_thread_num() ? second : first;
        while (omp_get_wtime() < end)
            for (int i = 0; i < 100000; i++)
                ++*own;
    }
}
