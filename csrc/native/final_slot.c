#include "final_slot.h"

#include "../exact/activity.h"

size_t hwc_final_slot_activity(const struct thread_page *pages, size_t count, uint64_t line_size,
                               struct activity *out)
{
    size_t stored = 0;
    for (size_t index = 0; index < count; index++)
        if (pages[index].active)
            stored += summarize_activity(&pages[index], line_size, out + stored);
    return stored;
}
