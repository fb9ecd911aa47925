/* Scanning DWARF 2 to 5, little-endian: the passes that touch every byte of a unit.
 *
 * Each function returns how many rows there are, and stores as many as there is room for. It
 * returns -EINVAL if the bytes are damaged. None allocates, and each takes time in proportion to
 * the size of its input. An entry is known by its offset in its unit. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HWC_DWARF_MAX_ATTRIBUTES 128 /* of one entry */

struct hwc_bytes {
    const uint8_t *start;
    size_t size;
};

/* One kind of list that a unit refers to: of ranges, or of locations. */
struct hwc_dwarf_lists {
    struct hwc_bytes section;
    uint64_t base; /* of the unit's table of offsets, for DWARF 5's indices */
};

struct hwc_dwarf_unit {
    struct hwc_bytes content; /* with its header */
    struct hwc_bytes abbreviations;
    const uint32_t *declarations; /* from hwc_dwarf_declarations */
    size_t declaration_count;
    struct hwc_bytes addresses; /* .debug_addr, from the unit's base on */
    struct hwc_dwarf_lists ranges, locations;
    uint64_t base_address;
    uint64_t code_start; /* a linker moves the code that it discards to an address below this */
    uint32_t top_entry;
    uint8_t version, offset_size;
    bool is_split;
};

/* `parent` and `end` are rows. An entry's descendants are the rows from its own up to `end`. */
struct hwc_dwarf_entry {
    uint32_t offset, tag, parent, end;
};

/* For a string or a block that stands in the entry, `value` is its offset and `size` its length. */
struct hwc_dwarf_attribute {
    uint64_t name, form, value, size;
};

/* `expression` and `size` place a location's expression in its section. */
struct hwc_dwarf_range {
    uint64_t start, end, expression, size;
};

struct hwc_dwarf_code {
    uint64_t start, end;
    uint32_t entry;
};

struct hwc_dwarf_variable {
    uint64_t address;
    uint32_t entry;
};

/* `form`, `value` and `size` are those of the name, as in an attribute. */
struct hwc_dwarf_path {
    uint64_t form, value, size, folder;
    bool is_folder;
};

struct hwc_dwarf_line {
    uint64_t start, end;
    uint32_t file, line;
};

/* Gives, for each abbreviation code, the offset of its tag. A code that is not used is left as it
 * was, which must be 0. */
int64_t hwc_dwarf_declarations(const struct hwc_bytes *abbreviations, uint32_t *rows, size_t room);

int64_t hwc_dwarf_entries(const struct hwc_dwarf_unit *unit, struct hwc_dwarf_entry *rows,
                          size_t room);

/* The first row is not an attribute: its name is the entry's tag, and its value says whether the
 * entry has children. */
int64_t hwc_dwarf_attributes(const struct hwc_dwarf_unit *unit, uint64_t entry,
                             struct hwc_dwarf_attribute *rows, size_t room);

/* Gives the variables that lie at a fixed address. */
int64_t hwc_dwarf_variables(const struct hwc_dwarf_unit *unit, struct hwc_dwarf_variable *rows,
                            size_t room);

/* Gives the ranges of every function and inlined call. */
int64_t hwc_dwarf_code(const struct hwc_dwarf_unit *unit, struct hwc_dwarf_code *rows, size_t room);

/* Gives the ranges of one entry's code. */
int64_t hwc_dwarf_ranges(const struct hwc_dwarf_unit *unit, uint64_t entry,
                         struct hwc_dwarf_range *rows, size_t room);

/* Gives the list of locations that an attribute with this form and value refers to. */
int64_t hwc_dwarf_locations(const struct hwc_dwarf_unit *unit, uint64_t form, uint64_t value,
                            struct hwc_dwarf_range *rows, size_t room);

/* `table` starts at a line table. Gives its folders and files, both numbered from 0 as in DWARF 5.
 * An older table has no folder 0 or file 0, and gets empty names for them. */
int64_t hwc_dwarf_paths(const struct hwc_bytes *table, struct hwc_dwarf_path *rows, size_t room);

int64_t hwc_dwarf_lines(const struct hwc_bytes *table, uint64_t code_start,
                        struct hwc_dwarf_line *rows, size_t room);
