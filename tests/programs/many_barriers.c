/* False sharing in many short parallel regions. */
#include <omp.h>

static _Alignas(64) long slots[2];

int main(void) {
    for (int region = 0; region < 2000; region++) {
#pragma omp parallel num_threads(2)
        for (int i = 0, me = omp_get_thread_num(); i < 3000; i++)
            __atomic_fetch_add(&slots[me], 1, __ATOMIC_RELAXED);
    }
}
