/* What the exact model's threads had counted in their last slot, when the program ended. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "../exact/arena.h"

/* Returns how many records it stores. `out` has room for SECTORS of them for each page. */
size_t hwc_final_slot_activity(const struct thread_page *pages, size_t count, uint64_t line_size,
                               struct activity *out);
