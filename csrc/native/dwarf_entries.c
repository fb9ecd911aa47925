/* The entries of a unit of DWARF, and their attributes. */
#include "dwarf_reader.h"

enum { TAG_VARIABLE = 0x34, AT_LOCATION = 0x02 };
enum { OP_ADDR = 0x03, OP_PLUS_UCONST = 0x23, OP_ADDRX = 0xa1, OP_GNU_ADDR_INDEX = 0xfb };
enum { MAX_ABBREVIATION_CODE = 1 << 20, MAX_NESTING = 1024 };

static void read_block(struct cursor *cursor, uint64_t size, struct hwc_dwarf_attribute *attribute)
{
    attribute->value = cursor->at;
    attribute->size = cursor_skip(cursor, size) ? size : 0;
}

static void read_string(struct cursor *cursor, struct hwc_dwarf_attribute *attribute)
{
    size_t left = cursor_left(cursor);
    size_t size = left ? strnlen((const char *)cursor->bytes.start + cursor->at, left) : 0;
    read_block(cursor, size, attribute);
    cursor_skip(cursor, 1);
}

static uint64_t read_number(struct cursor *cursor, uint64_t form, unsigned version,
                            unsigned offset_size)
{
    switch (form) {
    case FORM_FLAG_PRESENT: return 1;
    case FORM_DATA1:
    case FORM_FLAG:
    case FORM_REF1:
    case FORM_STRX1:
    case FORM_ADDRX1: return read_fixed(cursor, 1);
    case FORM_DATA2:
    case FORM_REF2:
    case FORM_STRX2:
    case FORM_ADDRX2: return read_fixed(cursor, 2);
    case FORM_STRX3:
    case FORM_ADDRX3: return read_fixed(cursor, 3);
    case FORM_DATA4:
    case FORM_REF4:
    case FORM_REF_SUP4:
    case FORM_STRX4:
    case FORM_ADDRX4: return read_fixed(cursor, 4);
    case FORM_ADDR:
    case FORM_DATA8:
    case FORM_REF8:
    case FORM_REF_SIG8:
    case FORM_REF_SUP8: return read_fixed(cursor, 8);
    case FORM_REF_ADDR: return read_fixed(cursor, version == 2 ? DWARF_ADDRESS_BYTES : offset_size);
    case FORM_STRP:
    case FORM_SEC_OFFSET:
    case FORM_STRP_SUP:
    case FORM_LINE_STRP:
    case FORM_GNU_REF_ALT:
    case FORM_GNU_STRP_ALT: return read_fixed(cursor, offset_size);
    case FORM_UDATA:
    case FORM_REF_UDATA:
    case FORM_STRX:
    case FORM_ADDRX:
    case FORM_LOCLISTX:
    case FORM_RNGLISTX:
    case FORM_GNU_ADDR_INDEX:
    case FORM_GNU_STR_INDEX: return read_unsigned(cursor);
    case FORM_SDATA: return read_signed(cursor);
    default: return cursor_fail(cursor);
    }
}

void dwarf_read_value(struct cursor *cursor, unsigned version, unsigned offset_size,
                      struct hwc_dwarf_attribute *attribute)
{
    if (attribute->form == FORM_INDIRECT)
        attribute->form = read_unsigned(cursor);
    attribute->size = 0;
    switch (attribute->form) {
    case FORM_STRING: read_string(cursor, attribute); break;
    case FORM_BLOCK1: read_block(cursor, read_fixed(cursor, 1), attribute); break;
    case FORM_BLOCK2: read_block(cursor, read_fixed(cursor, 2), attribute); break;
    case FORM_BLOCK4: read_block(cursor, read_fixed(cursor, 4), attribute); break;
    case FORM_BLOCK:
    case FORM_EXPRLOC: read_block(cursor, read_unsigned(cursor), attribute); break;
    case FORM_DATA16: read_block(cursor, 16, attribute); break;
    default: attribute->value = read_number(cursor, attribute->form, version, offset_size);
    }
}

/* Reads what an abbreviation says of one attribute. Returns false after the last. */
static bool read_specification(struct cursor *declaration, struct hwc_dwarf_attribute *attribute)
{
    attribute->name = read_unsigned(declaration);
    attribute->form = read_unsigned(declaration);
    attribute->value = attribute->form == FORM_IMPLICIT_CONST ? read_signed(declaration) : 0;
    attribute->size = 0;
    return attribute->name || attribute->form;
}

int64_t hwc_dwarf_declarations(const struct hwc_bytes *abbreviations, uint32_t *rows, size_t room)
{
    struct cursor cursor = cursor_at(*abbreviations, 0);
    struct hwc_dwarf_attribute attribute;
    uint64_t code, count = 0;
    while (cursor_left(&cursor) && (code = read_unsigned(&cursor))) {
        if (code > MAX_ABBREVIATION_CODE)
            return -EINVAL;
        if (code < room)
            rows[code] = cursor.at;
        if (code >= count)
            count = code + 1;
        read_unsigned(&cursor); /* the tag */
        cursor_skip(&cursor, 1);
        while (read_specification(&cursor, &attribute))
            ;
    }
    return cursor.failed ? -EINVAL : (int64_t)count;
}

bool dwarf_read_entry(const struct hwc_dwarf_unit *unit, struct cursor *cursor,
                      struct dwarf_entry *entry)
{
    if (!cursor_left(cursor))
        return false;
    entry->offset = cursor->at;
    entry->tag = entry->count = entry->has_children = 0;
    uint64_t code = read_unsigned(cursor);
    if (!code)
        return !cursor->failed;
    if (code >= unit->declaration_count || !unit->declarations[code])
        return cursor_fail(cursor);

    struct cursor declaration = cursor_at(unit->abbreviations, unit->declarations[code]);
    entry->tag = read_unsigned(&declaration);
    entry->has_children = read_fixed(&declaration, 1);
    struct hwc_dwarf_attribute attribute;
    while (read_specification(&declaration, &attribute)) {
        if (entry->count == HWC_DWARF_MAX_ATTRIBUTES)
            return cursor_fail(cursor);
        if (attribute.form != FORM_IMPLICIT_CONST)
            dwarf_read_value(cursor, unit->version, unit->offset_size, &attribute);
        entry->attributes[entry->count++] = attribute;
    }
    if (declaration.failed || !entry->tag)
        cursor_fail(cursor);
    return !cursor->failed;
}

const struct hwc_dwarf_attribute *dwarf_find(const struct dwarf_entry *entry, uint64_t name)
{
    for (size_t i = 0; i < entry->count; i++)
        if (entry->attributes[i].name == name)
            return &entry->attributes[i];
    return NULL;
}

uint64_t dwarf_address(const struct hwc_dwarf_unit *unit, uint64_t index, struct cursor *source)
{
    if (index >= unit->addresses.size / DWARF_ADDRESS_BYTES)
        return cursor_fail(source);
    struct cursor table = cursor_at(unit->addresses, index * DWARF_ADDRESS_BYTES);
    return read_fixed(&table, DWARF_ADDRESS_BYTES);
}

int64_t hwc_dwarf_entries(const struct hwc_dwarf_unit *unit, struct hwc_dwarf_entry *rows,
                          size_t room)
{
    struct cursor cursor = cursor_at(unit->content, unit->top_entry);
    struct dwarf_entry entry;
    uint32_t parents[MAX_NESTING], count = 0;
    size_t depth = 0;
    do {
        /* Some compilers leave out the entries that end a unit's last lists. */
        bool ends_list = !dwarf_read_entry(unit, &cursor, &entry) || !entry.tag;
        if (cursor.failed || (ends_list ? depth == 0 : depth == MAX_NESTING))
            return -EINVAL;
        if (ends_list) {
            if (parents[--depth] < room)
                rows[parents[depth]].end = count;
            continue;
        }
        uint32_t parent = depth ? parents[depth - 1] : 0;
        if (count < room)
            rows[count] = (struct hwc_dwarf_entry){entry.offset, entry.tag, parent, count + 1};
        if (entry.has_children)
            parents[depth++] = count;
        count++;
    } while (depth);
    return count;
}

int64_t hwc_dwarf_attributes(const struct hwc_dwarf_unit *unit, uint64_t offset,
                             struct hwc_dwarf_attribute *rows, size_t room)
{
    struct cursor cursor = cursor_at(unit->content, offset);
    struct dwarf_entry entry;
    if (!dwarf_read_entry(unit, &cursor, &entry) || !entry.tag)
        return -EINVAL;
    if (entry.count < room) {
        rows[0] = (struct hwc_dwarf_attribute){.name = entry.tag, .value = entry.has_children};
        memcpy(rows + 1, entry.attributes, entry.count * sizeof *rows);
    }
    return entry.count + 1;
}

/* Returns the address that a location gives, or 0 if it is of any other kind. */
static uint64_t fixed_address(const struct hwc_dwarf_unit *unit,
                              const struct hwc_dwarf_attribute *location)
{
    if (!location || !location->size)
        return 0;
    struct hwc_bytes bytes = {unit->content.start + location->value, location->size};
    struct cursor expression = cursor_at(bytes, 0);
    uint64_t address, operation = read_fixed(&expression, 1);
    if (operation == OP_ADDR)
        address = read_fixed(&expression, DWARF_ADDRESS_BYTES);
    else if (operation == OP_ADDRX || operation == OP_GNU_ADDR_INDEX)
        address = dwarf_address(unit, read_unsigned(&expression), &expression);
    else
        return 0;
    if (address && cursor_left(&expression)) { /* LLVM may merge globals into one block */
        if (read_fixed(&expression, 1) != OP_PLUS_UCONST)
            return 0;
        address += read_unsigned(&expression);
    }
    return expression.failed || cursor_left(&expression) ? 0 : address;
}

int64_t hwc_dwarf_variables(const struct hwc_dwarf_unit *unit, struct hwc_dwarf_variable *rows,
                            size_t room)
{
    struct cursor cursor = cursor_at(unit->content, unit->top_entry);
    struct dwarf_entry entry;
    size_t count = 0;
    while (dwarf_read_entry(unit, &cursor, &entry)) {
        if (entry.tag != TAG_VARIABLE)
            continue;
        uint64_t address = fixed_address(unit, dwarf_find(&entry, AT_LOCATION));
        if (address && count++ < room)
            rows[count - 1] = (struct hwc_dwarf_variable){address, entry.offset};
    }
    return cursor.failed ? -EINVAL : (int64_t)count;
}
