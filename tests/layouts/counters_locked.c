/* Each thread has a mailbox under a mutex that no other thread takes. The mailboxes are packed. */
#include "layouts.h"

struct mailbox {
    pthread_mutex_t lock;
    long letters;
};

static _Alignas(64) struct mailbox mailboxes[MAX_THREADS];

static long post(struct job job)
{
    struct mailbox *own = &mailboxes[job.id];
    uint64_t letter = seed_for(job.id);
    pthread_mutex_init(&own->lock, NULL);
    for (long i = 0; i < job.steps; i++) {
        letter = scramble(letter, 4);
        pthread_mutex_lock(&own->lock);
        own->letters += letter & 1;
        pthread_mutex_unlock(&own->lock);
    }
    return own->letters;
}

int main(int argc, char **argv) { run_threads(post, job_from(argc, argv, 2200000)); }
