/* The mappings in which the program's code lies. */
#include <string.h>
#include <sys/param.h>

#include "../common/maps_file.h"
#include "emulated_counts.h"

enum { KNOWN_RANGES = 256 };

static int lock;
static struct code_range ranges[KNOWN_RANGES];
static unsigned ranges_added;

static struct code_range *end_of_ranges(void) { return ranges + MIN(ranges_added, KNOWN_RANGES); }

/* A program that was built with `hwcount cc` makes its atomic accesses in that library. */
static bool is_own(const struct mapping *mapping)
{
    return strstr(mapping->text, "/libhwcount_") && !strstr(mapping->text, "/libhwcount_exact");
}

static struct code_range read_range(uint64_t ip)
{
    static struct maps_file maps;
    static struct mapping mapping;
    uint64_t page = ip & -MIN_PAGE_BYTES;
    struct code_range range = {page, page + MIN_PAGE_BYTES, NO_RECORD, false};
    if (!maps_open(&maps)) /* the program has changed its root, or has no descriptor to spare */
        return range;
    while (maps_next(&maps, &mapping) && mapping.start <= ip)
        if (ip < mapping.end)
            range = (struct code_range){mapping.start, mapping.end, note_code_mapping(mapping.text),
                                        is_own(&mapping)};
    maps_close(&maps);
    return range;
}

static const struct code_range *find_range(uint64_t ip)
{
    for (const struct code_range *range = ranges; range < end_of_ranges(); range++)
        if (range->start <= ip && ip < range->end)
            return range;
    struct code_range *range = &ranges[ranges_added++ % KNOWN_RANGES];
    *range = read_range(ip);
    return range;
}

struct code_range range_at(uint64_t ip)
{
    model_lock(&lock);
    struct code_range range = *find_range(ip);
    model_unlock(&lock);
    return range;
}

void forget_ranges(uint64_t start, uint64_t size)
{
    model_lock(&lock);
    for (struct code_range *range = ranges; range < end_of_ranges(); range++)
        if (range->start < start + size && start < range->end)
            range->start = range->end = 0;
    model_unlock(&lock);
}

/* In the child of a fork, the lock may be another thread's. */
void reset_ranges(void)
{
    if (lock)
        ranges_added = lock = 0;
}
