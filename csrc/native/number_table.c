#include "number_table.h"

#include <stdbool.h>
#include <stdlib.h>

#include "../common/compiler.h"

enum { FIRST_SLOT_COUNT = 1024, MAX_SLOT_COUNT = 1 << 30 };

struct number_slot {
    uint64_t second;
    int32_t first;
    int32_t ordinal; /* the number plus 1, or 0 in an empty slot */
};

/* Returns the slot that has the pair, or else the empty one for it. */
static struct number_slot *slot_for(const struct number_table *table, int32_t first,
                                    uint64_t second)
{
    uint64_t hash = (first * HASH_MULTIPLIER + second) * HASH_MULTIPLIER;
    for (uint64_t probe = hash >> 32;; probe++) {
        struct number_slot *slot = &table->slots[probe & (table->slot_count - 1)];
        if (!slot->ordinal || (slot->first == first && slot->second == second))
            return slot;
    }
}

/* At most half of the slots are ever in use. */
static bool grow(struct number_table *table)
{
    struct number_table larger = *table;
    larger.slot_count = table->slot_count ? 2 * table->slot_count : FIRST_SLOT_COUNT;
    if (larger.slot_count > MAX_SLOT_COUNT)
        return false;
    larger.slots = calloc(larger.slot_count, sizeof *larger.slots);
    larger.items =
        larger.slots ? realloc(table->items, larger.slot_count / 2 * table->item_bytes) : NULL;
    if (!larger.items) {
        free(larger.slots);
        return false;
    }
    for (size_t index = 0; index < table->slot_count; index++) {
        struct number_slot slot = table->slots[index];
        if (slot.ordinal)
            *slot_for(&larger, slot.first, slot.second) = slot;
    }
    free(table->slots);
    *table = larger;
    return true;
}

int32_t number_table_find(const struct number_table *table, int32_t first, uint64_t second)
{
    return table->count ? slot_for(table, first, second)->ordinal - 1 : -1;
}

int32_t number_table_add(struct number_table *table, int32_t first, uint64_t second)
{
    if (table->count == table->slot_count / 2 && !grow(table))
        return -1;
    struct number_slot *slot = slot_for(table, first, second);
    if (!slot->ordinal)
        *slot = (struct number_slot){second, first, ++table->count};
    return slot->ordinal - 1;
}

void number_table_free(struct number_table *table)
{
    free(table->slots);
    free(table->items);
}
