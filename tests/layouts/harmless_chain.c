/* Each thread publishes its estimate after every step of a chain of arithmetic. Nothing loads it,
 * so the stores wait in the store buffer while the chain goes on. */
#include "layouts.h"

struct estimate {
    volatile double value;
};

static _Alignas(64) struct estimate estimates[MAX_THREADS];

static long refine(struct job job)
{
    double root = 1 + job.id;
    for (long i = 0; i < job.steps; i++) {
        root = 0.5 * (root + (i + 2) / root);
        estimates[job.id].value = root;
    }
    return root;
}

int main(int argc, char **argv) { run_threads(refine, job_from(argc, argv, 38000000)); }
