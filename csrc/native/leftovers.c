/* What the exact model's threads had counted in their last slot. */
#include "../exact/activity.h"
#include "core.h"

size_t hwc_leftover_activity(const void *blocks, size_t count, uint64_t line_size, void *out)
{
    size_t rows = 0;
    for (const struct block *block = blocks; count--; block++)
        if (block->active)
            rows += activity_of(block, line_size, (struct activity *)out + rows);
    return rows;
}
