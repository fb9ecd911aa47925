/* All threads take and drop references to one object, whose contents are elsewhere. */
#include "layouts.h"

#include <stdatomic.h>

struct document {
    atomic_long references;
    char *text;
};

static void release(struct document *document)
{
    if (atomic_fetch_sub(&document->references, 1) == 1) {
        free(document->text);
        free(document);
    }
}

static long view(struct job job)
{
    struct document *document = job.data;
    uint64_t page = seed_for(job.id);
    for (long i = 0; i < job.steps; i++) {
        atomic_fetch_add(&document->references, 1);
        page = scramble(page, 4);
        release(document);
    }
    return page;
}

int main(int argc, char **argv)
{
    struct job job = job_from(argc, argv, 3700000);
    struct document *document = aligned_alloc(64, 128);
    document->references = 1;
    document->text = NULL;
    job.data = document;
    run_threads(view, job);
    release(document);
}
