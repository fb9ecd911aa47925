/* DWARF's ranges of addresses: those of an entry's code, and those of a variable's locations. */
#include "dwarf_reader.h"

enum { TAG_INLINED_SUBROUTINE = 0x1d, TAG_SUBPROGRAM = 0x2e };
enum { AT_LOW_PC = 0x11, AT_HIGH_PC = 0x12, AT_RANGES = 0x55 };
/* The kinds of item in a list of locations. A list of ranges has no default, so its later kinds
 * are numbered one lower. */
enum {
    END_OF_LIST,
    BASE_ADDRESSX,
    STARTX_ENDX,
    STARTX_LENGTH,
    OFFSET_PAIR,
    DEFAULT_LOCATION,
    BASE_ADDRESS,
    START_END,
    START_LENGTH,
    GNU_VIEW_PAIR,
};

/* Yields the ranges of a list, or the single range of an entry that has no list. */
struct walk {
    const struct hwc_dwarf_unit *unit;
    struct cursor cursor;
    uint64_t base, items_read;
    struct hwc_dwarf_range single;
    bool in_list, of_locations;
};

static struct walk walk_list(const struct hwc_dwarf_unit *unit, bool of_locations, uint64_t form,
                             uint64_t value)
{
    const struct hwc_dwarf_lists *lists = of_locations ? &unit->locations : &unit->ranges;
    struct cursor cursor = cursor_at(lists->section, value);
    if (form == FORM_RNGLISTX || form == FORM_LOCLISTX) {
        cursor = cursor_at(lists->section, lists->base + value * unit->offset_size);
        uint64_t offset = read_fixed(&cursor, unit->offset_size);
        if (!cursor.failed)
            cursor = cursor_at(lists->section, lists->base + offset);
    }
    return (struct walk){.unit = unit,
                         .cursor = cursor,
                         .base = unit->base_address,
                         .in_list = true,
                         .of_locations = of_locations};
}

static bool is_address_index(uint64_t form)
{
    return form == FORM_ADDRX || form == FORM_GNU_ADDR_INDEX ||
           (form >= FORM_ADDRX1 && form <= FORM_ADDRX4);
}

static uint64_t address_in(struct walk *walk, const struct hwc_dwarf_attribute *attribute)
{
    if (is_address_index(attribute->form))
        return dwarf_address(walk->unit, attribute->value, &walk->cursor);
    return attribute->value;
}

static struct walk walk_code(const struct hwc_dwarf_unit *unit, const struct dwarf_entry *entry)
{
    const struct hwc_dwarf_attribute *list = dwarf_find(entry, AT_RANGES);
    if (list)
        return walk_list(unit, false, list->form, list->value);
    struct walk walk = {.unit = unit};
    const struct hwc_dwarf_attribute *low = dwarf_find(entry, AT_LOW_PC);
    const struct hwc_dwarf_attribute *high = dwarf_find(entry, AT_HIGH_PC);
    if (low && high) {
        bool is_length = high->form != FORM_ADDR && !is_address_index(high->form);
        walk.single.start = address_in(&walk, low);
        walk.single.end = is_length ? walk.single.start + high->value : address_in(&walk, high);
    }
    return walk;
}

static uint64_t read_address(struct walk *walk)
{
    return read_fixed(&walk->cursor, DWARF_ADDRESS_BYTES);
}

static uint64_t read_indexed_address(struct walk *walk)
{
    return dwarf_address(walk->unit, read_unsigned(&walk->cursor), &walk->cursor);
}

/* Reads an item from before DWARF 5. Returns whether it is a range. */
static bool read_pair(struct walk *walk, struct hwc_dwarf_range *range)
{
    uint64_t start = read_address(walk), end = read_address(walk);
    if (start == UINT64_MAX) {
        walk->base = end;
        return false;
    }
    range->start = walk->base + start;
    range->end = walk->base + end;
    walk->in_list = start || end;
    return walk->in_list;
}

/* Reads an item of DWARF 5, or a location of GNU's split DWARF 4. Returns whether it is a range. */
static bool read_item(struct walk *walk, struct hwc_dwarf_range *range)
{
    struct cursor *cursor = &walk->cursor;
    uint64_t kind = read_fixed(cursor, 1);
    if (!walk->of_locations && kind >= DEFAULT_LOCATION)
        kind++;
    switch (kind) {
    case END_OF_LIST: walk->in_list = false; return false;
    case BASE_ADDRESSX: walk->base = read_indexed_address(walk); return false;
    case BASE_ADDRESS: walk->base = read_address(walk); return false;
    case GNU_VIEW_PAIR:
        read_unsigned(cursor);
        read_unsigned(cursor);
        return false;
    case STARTX_ENDX:
        range->start = read_indexed_address(walk);
        range->end = read_indexed_address(walk);
        return true;
    case STARTX_LENGTH:
        range->start = range->end = read_indexed_address(walk);
        range->end += walk->unit->version < 5 ? read_fixed(cursor, 4) : read_unsigned(cursor);
        return true;
    case OFFSET_PAIR:
        range->start = walk->base + read_unsigned(cursor);
        range->end = walk->base + read_unsigned(cursor);
        return true;
    case START_END:
        range->start = read_address(walk);
        range->end = read_address(walk);
        return true;
    case START_LENGTH:
        range->start = read_address(walk);
        range->end = range->start + read_unsigned(cursor);
        return true;
    case DEFAULT_LOCATION: /* it names no addresses, so it is passed over */
        range->start = range->end = 0;
        return true;
    default: return cursor_fail(cursor);
    }
}

static bool holds_code(const struct walk *walk, const struct hwc_dwarf_range *range)
{
    return !walk->cursor.failed && walk->unit->code_start <= range->start &&
           range->start < range->end;
}

/* Returns false after the last range, and after a failure. */
static bool next_range(struct walk *walk, struct hwc_dwarf_range *range)
{
    const struct hwc_dwarf_unit *unit = walk->unit;
    struct cursor *cursor = &walk->cursor;
    bool has_kinds = unit->version >= 5 || (unit->is_split && walk->of_locations);
    *range = walk->single;
    walk->single.end = 0;
    while (walk->in_list && !cursor->failed) {
        walk->items_read++;
        if (!(has_kinds ? read_item(walk, range) : read_pair(walk, range)))
            continue;
        if (walk->of_locations) {
            range->size = unit->version < 5 ? read_fixed(cursor, 2) : read_unsigned(cursor);
            range->expression = cursor->at;
            cursor_skip(cursor, range->size);
        }
        if (holds_code(walk, range))
            return true;
    }
    return !walk->items_read && holds_code(walk, range);
}

static int64_t store_ranges(struct walk walk, struct hwc_dwarf_range *rows, size_t room)
{
    struct hwc_dwarf_range range;
    size_t count = 0;
    while (next_range(&walk, &range))
        if (count++ < room)
            rows[count - 1] = range;
    return walk.cursor.failed ? -EINVAL : (int64_t)count;
}

int64_t hwc_dwarf_ranges(const struct hwc_dwarf_unit *unit, uint64_t offset,
                         struct hwc_dwarf_range *rows, size_t room)
{
    struct cursor cursor = cursor_at(unit->content, offset);
    struct dwarf_entry entry;
    if (!dwarf_read_entry(unit, &cursor, &entry))
        return -EINVAL;
    return store_ranges(walk_code(unit, &entry), rows, room);
}

int64_t hwc_dwarf_locations(const struct hwc_dwarf_unit *unit, uint64_t form, uint64_t value,
                            struct hwc_dwarf_range *rows, size_t room)
{
    return store_ranges(walk_list(unit, true, form, value), rows, room);
}

int64_t hwc_dwarf_code(const struct hwc_dwarf_unit *unit, struct hwc_dwarf_code *rows, size_t room)
{
    struct cursor cursor = cursor_at(unit->content, unit->top_entry);
    struct dwarf_entry entry;
    struct hwc_dwarf_range range;
    size_t count = 0, items_read = 0;
    /* Entries may share a list, but no sound unit has all of them share a long one. */
    size_t max_items = unit->content.size + unit->ranges.section.size;
    while (dwarf_read_entry(unit, &cursor, &entry)) {
        if (entry.tag != TAG_SUBPROGRAM && entry.tag != TAG_INLINED_SUBROUTINE)
            continue;
        struct walk walk = walk_code(unit, &entry);
        while (next_range(&walk, &range))
            if (count++ < room)
                rows[count - 1] = (struct hwc_dwarf_code){range.start, range.end, entry.offset};
        items_read += walk.items_read;
        if (walk.cursor.failed || items_read > max_items)
            return -EINVAL;
    }
    return cursor.failed ? -EINVAL : (int64_t)count;
}
