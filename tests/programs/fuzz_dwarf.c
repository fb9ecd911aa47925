/* A libFuzzer target for the DWARF scanner. An input starts with the lengths of its sections, and
 * each section gets a block of its own, so that the sanitizer sees any read past its end. */
#include <stdlib.h>
#include <string.h>

#include "dwarf.h"

enum { ABBREVIATIONS, INFO, LINES, RANGES, LOCATIONS, ADDRESSES, SECTIONS };
enum { ROOM = 24 };

struct head {
    uint16_t sizes[SECTIONS];
    uint8_t version, is_dwarf64, is_split, top_entry;
};

static void check_span(uint64_t start, uint64_t size, struct hwc_bytes whole) {
    if (size && (start > whole.size || size > whole.size - start))
        abort();
}

static void scan_entry(const struct hwc_dwarf_unit *unit, uint64_t offset) {
    struct hwc_dwarf_attribute attributes[ROOM];
    struct hwc_dwarf_range ranges[ROOM];
    hwc_dwarf_ranges(unit, offset, ranges, ROOM);
    int64_t count = hwc_dwarf_attributes(unit, offset, attributes, ROOM);
    for (int64_t i = 1; count <= ROOM && i < count; i++) {
        check_span(attributes[i].value, attributes[i].size, unit->content);
        int64_t found =
            hwc_dwarf_locations(unit, attributes[i].form, attributes[i].value, ranges, ROOM);
        for (int64_t row = 0; row < found && row < ROOM; row++)
            check_span(ranges[row].expression, ranges[row].size, unit->locations.section);
    }
}

static void scan_unit(const struct hwc_dwarf_unit *unit) {
    struct hwc_dwarf_entry entries[ROOM];
    struct hwc_dwarf_variable variables[ROOM];
    struct hwc_dwarf_code code[ROOM];
    hwc_dwarf_variables(unit, variables, ROOM);
    hwc_dwarf_code(unit, code, ROOM);
    int64_t count = hwc_dwarf_entries(unit, entries, ROOM);
    for (int64_t row = 0; row < count && row < ROOM; row++) {
        /* Python's walks of the tree end only because of this. */
        if (entries[row].end <= row || entries[row].end > count ||
            (row && entries[row].parent >= row))
            abort();
        scan_entry(unit, entries[row].offset);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct head head;
    struct hwc_bytes sections[SECTIONS];
    if (size < sizeof head)
        return 0;
    memcpy(&head, data, sizeof head);
    data += sizeof head, size -= sizeof head;
    for (int i = 0; i < SECTIONS; i++) {
        size_t length = head.sizes[i] < size ? head.sizes[i] : size;
        sections[i] = (struct hwc_bytes){memcpy(malloc(length), data, length), length};
        data += length, size -= length;
    }

    uint32_t declarations[256] = {0};
    int64_t count = hwc_dwarf_declarations(&sections[ABBREVIATIONS], declarations, 256);
    struct hwc_dwarf_unit unit = {
        .content = sections[INFO],
        .abbreviations = sections[ABBREVIATIONS],
        .declarations = declarations,
        .declaration_count = count < 0 || count > 256 ? 256 : count,
        .addresses = sections[ADDRESSES],
        .ranges = {sections[RANGES], 12},
        .locations = {sections[LOCATIONS], 12},
        .code_start = 1,
        .top_entry = head.top_entry,
        .version = head.version,
        .offset_size = head.is_dwarf64 & 1 ? 8 : 4,
        .is_split = head.is_split & 1,
    };
    scan_unit(&unit);

    struct hwc_dwarf_path paths[ROOM];
    struct hwc_dwarf_line lines[ROOM];
    hwc_dwarf_lines(&sections[LINES], 1, lines, ROOM);
    count = hwc_dwarf_paths(&sections[LINES], paths, ROOM);
    for (int64_t row = 0; row < count && row < ROOM; row++)
        check_span(paths[row].value, paths[row].size, sections[LINES]);

    for (int i = 0; i < SECTIONS; i++)
        free((void *)sections[i].start);
    return 0;
}
