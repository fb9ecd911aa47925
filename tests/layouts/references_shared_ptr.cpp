// All threads copy one std::shared_ptr. What it points to is on other lines than its counts.
#include "layouts.h"

#include <memory>

struct alignas(64) Settings {
    int rounds = 4;
};

__attribute__((noipa)) static uint64_t handle(std::shared_ptr<Settings> settings, uint64_t request)
{
    return scramble(request, settings->rounds);
}

static long serve(job job)
{
    const auto settings = *static_cast<std::shared_ptr<Settings> *>(job.data);
    uint64_t request = seed_for(job.id);
    for (long i = 0; i < job.steps; i++)
        request = handle(settings, request);
    return request;
}

int main(int argc, char **argv)
{
    job job = job_from(argc, argv, 3100000);
    auto settings = std::make_shared<Settings>();
    job.data = &settings;
    run_threads(serve, job);
}
