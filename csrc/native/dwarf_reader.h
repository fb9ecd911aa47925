/* What the scanners of DWARF share: a cursor that cannot leave its bytes, and a walk of entries. */
#pragma once
#include <errno.h>
#include <string.h>

#include "dwarf.h"

enum { DWARF_ADDRESS_BYTES = 8 };

enum dwarf_form {
    FORM_ADDR = 0x01,
    FORM_BLOCK2 = 0x03,
    FORM_BLOCK4,
    FORM_DATA2,
    FORM_DATA4,
    FORM_DATA8,
    FORM_STRING,
    FORM_BLOCK,
    FORM_BLOCK1,
    FORM_DATA1,
    FORM_FLAG,
    FORM_SDATA,
    FORM_STRP,
    FORM_UDATA,
    FORM_REF_ADDR,
    FORM_REF1,
    FORM_REF2,
    FORM_REF4,
    FORM_REF8,
    FORM_REF_UDATA,
    FORM_INDIRECT,
    FORM_SEC_OFFSET,
    FORM_EXPRLOC,
    FORM_FLAG_PRESENT,
    FORM_STRX,
    FORM_ADDRX,
    FORM_REF_SUP4,
    FORM_STRP_SUP,
    FORM_DATA16,
    FORM_LINE_STRP,
    FORM_REF_SIG8,
    FORM_IMPLICIT_CONST,
    FORM_LOCLISTX,
    FORM_RNGLISTX,
    FORM_REF_SUP8,
    FORM_STRX1,
    FORM_STRX2,
    FORM_STRX3,
    FORM_STRX4,
    FORM_ADDRX1,
    FORM_ADDRX2,
    FORM_ADDRX3,
    FORM_ADDRX4,
    FORM_GNU_ADDR_INDEX = 0x1f01,
    FORM_GNU_STR_INDEX,
    FORM_GNU_REF_ALT = 0x1f20,
    FORM_GNU_STRP_ALT,
};

/* Once a read has failed, the cursor is at its end and every read gives 0. */
struct cursor {
    struct hwc_bytes bytes;
    size_t at;
    bool failed;
};

static inline uint64_t cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->bytes.size;
    cursor->failed = true;
    return 0;
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->bytes.size - cursor->at;
}

static inline bool cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor))
        return cursor_fail(cursor);
    cursor->at += size;
    return true;
}

static inline struct cursor cursor_at(struct hwc_bytes bytes, uint64_t offset)
{
    struct cursor cursor = {.bytes = bytes};
    cursor_skip(&cursor, offset);
    return cursor;
}

/* `size` is from 1 to 8. */
static inline uint64_t read_fixed(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    if (cursor_skip(cursor, size))
        memcpy(&value, cursor->bytes.start + cursor->at - size, size);
    return value;
}

static inline uint64_t read_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 128; shift += 7) {
        uint64_t byte = read_fixed(cursor, 1);
        if (shift < 64)
            value |= (byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        bool is_negative = is_signed && byte & 0x40 && shift + 7 < 64;
        return is_negative ? value | UINT64_MAX << (shift + 7) : value;
    }
    return cursor_fail(cursor);
}

static inline uint64_t read_unsigned(struct cursor *cursor) { return read_leb128(cursor, false); }

static inline uint64_t read_signed(struct cursor *cursor) { return read_leb128(cursor, true); }

struct dwarf_entry {
    uint32_t offset;
    uint64_t tag; /* 0 for the entry that ends a list of children */
    bool has_children;
    size_t count;
    struct hwc_dwarf_attribute attributes[HWC_DWARF_MAX_ATTRIBUTES];
};

/* Reads the value for an attribute whose form is set. */
void dwarf_read_value(struct cursor *cursor, unsigned version, unsigned offset_size,
                      struct hwc_dwarf_attribute *attribute);

/* Returns false at the end of the unit, and after a failure. */
bool dwarf_read_entry(const struct hwc_dwarf_unit *unit, struct cursor *cursor,
                      struct dwarf_entry *entry);

const struct hwc_dwarf_attribute *dwarf_find(const struct dwarf_entry *entry, uint64_t name);

/* Returns an item of .debug_addr. If there is none, it fails the cursor that gave the index. */
uint64_t dwarf_address(const struct hwc_dwarf_unit *unit, uint64_t index, struct cursor *source);
