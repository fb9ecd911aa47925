/* Finding the instruction of an access that is not a plain hit, and counting the access in it. */
#include "callbacks.h"

/* Finds or makes the site, and moves it to the front of its bucket, where access_quickly looks.
 * Each bucket ends in a site whose `ip` is 0. */
static struct site *find_site(struct thread *thread, uint64_t ip)
{
    struct site **bucket = site_bucket(thread, ip);
    if ((*bucket)->ip == ip)
        return *bucket;
    struct site **link = bucket;
    while ((*link)->ip && (*link)->ip != ip)
        link = &(*link)->next;
    struct site *site = *link;
    if (site->ip)
        *link = site->next;
    else if (!(site = new_site(thread, ip)))
        return NULL;
    site->next = *bucket;
    *bucket = site;
    return site;
}

/* Returns the weight of a sampled hit, which also stands for those that used up the credit. */
static uint32_t renew_credit(struct site *site)
{
    uint32_t weight = 1 + site->period;
    site->period = sampling_period(site->accesses);
    site->accesses += site->period;
    site->credit = site->period;
    return weight;
}

static void count_access(struct thread *thread, uint64_t ip, uint64_t address, uint64_t size,
                         unsigned op)
{
    struct site *site = find_site(thread, ip);
    if (!site)
        return;
    uint32_t weight = 1;
    if (size <= PERMIT_BYTES && is_permitted(thread->permits, address, size, op)) {
        if (site->credit) { /* another site was at the front of the bucket */
            site->credit--;
            return;
        }
        weight = renew_credit(site);
    }
    /* A copy counts as one access for each line's worth. */
    uint64_t line_size = UINT64_C(1) << shape.line_shift;
    site->accesses += LIKELY(size <= line_size) ? 1 : (size + line_size - 1) >> shape.line_shift;
    follow_slot(thread);
    model_access(thread, site, address, size, op, weight);
}

void access_slowly(uint64_t ip, uint64_t address, uint64_t size, unsigned op)
{
    struct thread *thread = LIKELY(this_thread->number) ? this_thread : counted_thread();
    if (thread && !thread->busy && !LOAD(stopped)) {
        thread->busy = true;
        SIGNAL_FENCE();
        count_access(thread, ip, address, size, op);
        SIGNAL_FENCE();
        thread->busy = false;
    }
}
