/* All threads add to random bins of a histogram that fits in one line, so they queue for it. */
#include "layouts.h"

#define GRADES 16

static _Alignas(64) int grades[GRADES];

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 18000000);
#pragma omp parallel for num_threads(job.threads)
    for (long paper = 0; paper < job.steps; paper++) {
        int grade = scramble(seed_for(paper), 3) % GRADES;
#pragma omp atomic
        grades[grade]++;
    }
    printf("%d\n", grades[0]);
}
