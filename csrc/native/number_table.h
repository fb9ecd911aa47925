/* A hash table that numbers pairs of keys from 0 up, and has room for an item with each number. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* It starts as zeros, apart from `item_bytes`. */
struct number_table {
    size_t item_bytes, count, slot_count;
    struct number_slot *slots;
    void *items; /* adding a pair may move them */
};

/* Returns the pair's number, or -1 if it has none. */
int32_t number_table_find(const struct number_table *table, int32_t first, uint64_t second);
/* Returns the pair's number, which may be new, or -1 for want of memory. */
int32_t number_table_add(struct number_table *table, int32_t first, uint64_t second);
void number_table_free(struct number_table *table);
