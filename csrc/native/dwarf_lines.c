/* DWARF's line tables: the files that one names, and the lines that its program gives. */
#include "dwarf_reader.h"

enum { CONTENT_PATH = 1, CONTENT_FOLDER = 2, MAX_COLUMNS = 16 };
enum {
    EXTENDED = 0,
    COPY = 1,
    ADVANCE_PC = 2,
    ADVANCE_LINE = 3,
    SET_FILE = 4,
    CONST_ADD_PC = 8,
    FIXED_ADVANCE_PC = 9,
};
enum { END_SEQUENCE = 1, SET_ADDRESS = 2 };

struct header {
    unsigned version, offset_size, instruction_size, line_range, opcode_base;
    int line_base;
    struct cursor operand_counts, paths, program;
};

static bool read_line_header(const struct hwc_bytes *table, struct header *header)
{
    struct cursor cursor = cursor_at(*table, 0);
    uint64_t length = read_fixed(&cursor, 4);
    header->offset_size = length == UINT32_MAX ? 8 : 4;
    if (header->offset_size == 8)
        length = read_fixed(&cursor, 8);
    if (length > cursor_left(&cursor))
        return false;
    cursor.bytes.size = cursor.at + length;

    header->version = read_fixed(&cursor, 2);
    if (header->version >= 5)
        cursor_skip(&cursor, 2); /* the sizes of an address and of a segment */
    uint64_t rest_of_header = read_fixed(&cursor, header->offset_size);
    header->program = cursor;
    cursor_skip(&header->program, rest_of_header);
    header->instruction_size = read_fixed(&cursor, 1);
    cursor_skip(&cursor, header->version >= 4 ? 2 : 1); /* of VLIW machines, and of statements */
    header->line_base = (int8_t)read_fixed(&cursor, 1);
    header->line_range = read_fixed(&cursor, 1);
    header->opcode_base = read_fixed(&cursor, 1);
    header->operand_counts = cursor;
    cursor_skip(&cursor, (uint64_t)header->opcode_base - 1);
    header->paths = cursor;
    return !cursor.failed && !header->program.failed && header->version >= 2 &&
           header->version <= 5 && header->line_range;
}

struct paths {
    struct hwc_dwarf_path *rows;
    size_t count, room;
};

static void add_path(struct paths *paths, struct hwc_dwarf_attribute name, uint64_t folder,
                     bool is_folder)
{
    if (paths->count++ < paths->room)
        paths->rows[paths->count - 1] =
            (struct hwc_dwarf_path){name.form, name.value, name.size, folder, is_folder};
}

static void read_old_paths(struct header *header, bool are_folders, struct paths *paths)
{
    struct hwc_dwarf_attribute name = {.form = FORM_STRING};
    add_path(paths, name, 0, are_folders);
    for (;;) {
        dwarf_read_value(&header->paths, header->version, header->offset_size, &name);
        if (!name.size)
            return;
        add_path(paths, name, are_folders ? 0 : read_unsigned(&header->paths), are_folders);
        if (!are_folders) {
            read_unsigned(&header->paths); /* the file's time */
            read_unsigned(&header->paths); /* and its size */
        }
    }
}

static void read_paths(struct header *header, bool are_folders, struct paths *paths)
{
    struct cursor *cursor = &header->paths;
    struct hwc_dwarf_attribute columns[MAX_COLUMNS];
    size_t column_count = read_fixed(cursor, 1);
    if (column_count > MAX_COLUMNS)
        column_count = cursor_fail(cursor);
    for (size_t i = 0; i < column_count; i++) {
        columns[i].name = read_unsigned(cursor);
        columns[i].form = read_unsigned(cursor);
    }
    uint64_t count = read_unsigned(cursor);
    if (count > cursor_left(cursor))
        cursor_fail(cursor);
    for (; count && !cursor->failed; count--) {
        struct hwc_dwarf_attribute name = {.form = FORM_STRING};
        uint64_t folder = 0;
        for (size_t i = 0; i < column_count; i++) {
            struct hwc_dwarf_attribute cell = {.form = columns[i].form};
            dwarf_read_value(cursor, header->version, header->offset_size, &cell);
            if (columns[i].name == CONTENT_PATH)
                name = cell;
            else if (columns[i].name == CONTENT_FOLDER)
                folder = cell.value;
        }
        add_path(paths, name, folder, are_folders);
    }
}

int64_t hwc_dwarf_paths(const struct hwc_bytes *table, struct hwc_dwarf_path *rows, size_t room)
{
    struct header header;
    struct paths paths = {rows, 0, room};
    if (!read_line_header(table, &header))
        return -EINVAL;
    __auto_type read = header.version >= 5 ? read_paths : read_old_paths;
    read(&header, true, &paths);
    read(&header, false, &paths);
    return header.paths.failed ? -EINVAL : (int64_t)paths.count;
}

struct machine {
    uint64_t address, code_start;
    uint32_t file, line;
    struct hwc_dwarf_line open; /* the latest row, which the next one ends */
    bool in_sequence, is_discarded;
    struct hwc_dwarf_line *rows;
    size_t count, room;
};

static void start_sequence(struct machine *machine)
{
    machine->address = 0;
    machine->file = machine->line = 1;
    machine->in_sequence = false;
}

/* Of several rows at one address, only the last covers any code. */
static void add_row(struct machine *machine)
{
    machine->open.end = machine->address;
    if (!machine->in_sequence)
        machine->is_discarded =
            machine->address < machine->code_start || machine->address > INT64_MAX;
    else if (!machine->is_discarded && machine->open.start < machine->open.end &&
             machine->count++ < machine->room)
        machine->rows[machine->count - 1] = machine->open;
    machine->open = (struct hwc_dwarf_line){machine->address, 0, machine->file, machine->line};
    machine->in_sequence = true;
}

static void run_extended(struct cursor *program, struct machine *machine)
{
    uint64_t size = read_unsigned(program);
    struct cursor operands = *program;
    if (!cursor_skip(program, size) || !size)
        return;
    uint64_t opcode = read_fixed(&operands, 1);
    if (opcode == SET_ADDRESS) {
        machine->address = read_fixed(&operands, DWARF_ADDRESS_BYTES);
    } else if (opcode == END_SEQUENCE) {
        add_row(machine);
        start_sequence(machine);
    }
}

static void skip_operands(struct header *header, unsigned opcode)
{
    struct cursor counts = header->operand_counts;
    cursor_skip(&counts, opcode - 1);
    for (uint64_t left = read_fixed(&counts, 1); left; left--)
        read_unsigned(&header->program);
}

static void run_instruction(struct header *header, struct machine *machine)
{
    struct cursor *program = &header->program;
    unsigned opcode = read_fixed(program, 1);
    uint64_t step = header->instruction_size;
    if (opcode >= header->opcode_base) {
        unsigned special = opcode - header->opcode_base;
        machine->address += step * (special / header->line_range);
        machine->line += header->line_base + special % header->line_range;
        add_row(machine);
        return;
    }
    switch (opcode) {
    case EXTENDED: run_extended(program, machine); break;
    case COPY: add_row(machine); break;
    case ADVANCE_PC: machine->address += step * read_unsigned(program); break;
    case ADVANCE_LINE: machine->line += read_signed(program); break;
    case SET_FILE: machine->file = read_unsigned(program); break;
    case CONST_ADD_PC:
        machine->address += step * ((UINT8_MAX - header->opcode_base) / header->line_range);
        break;
    case FIXED_ADVANCE_PC: machine->address += read_fixed(program, 2); break;
    default: skip_operands(header, opcode);
    }
}

int64_t hwc_dwarf_lines(const struct hwc_bytes *table, uint64_t code_start,
                        struct hwc_dwarf_line *rows, size_t room)
{
    struct header header;
    struct machine machine = {.code_start = code_start, .rows = rows, .room = room};
    if (!read_line_header(table, &header))
        return -EINVAL;
    start_sequence(&machine);
    while (cursor_left(&header.program))
        run_instruction(&header, &machine);
    return header.program.failed ? -EINVAL : (int64_t)machine.count;
}
