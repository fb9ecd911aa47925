/* The translated code of a process. It is private, so a forked child has a copy of its own.
 *
 * Nothing is ever freed or moved, so that a thread may still be running code that has been dropped,
 * and a look-up needs no lock. A link is a pointer: no instruction changes once it is written. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/param.h>

#include "../common/own_memory.h"
#include "runtime.h"

enum { MAX_CODE_BYTES = 1 << 30, PART_OF_ADDRESS_SPACE = 16 };
/* Only a program that makes code without end has more. Each unit slows the search for the next. */
enum { MAX_UNITS = 1 << 20 };
enum { BRANCH_TABLE_ENTRIES = 1 << 16 };
/* Blocks that begin in one granule share a bucket, so that a window's blocks are easy to list. */
enum { GRANULE_BYTES = 32, BUCKETS = 1 << 18 };
enum { PAGE_FILTER_BYTES = 1 << 16 };

enum { KNOWN_PAGES = 1024 };

struct page_rights {
    uint64_t page;
    uint32_t epoch;
    bool is_readable, is_writable;
};

int code_lock;
uint32_t epoch;

static struct {
    uint8_t *code_start, *code_next, *code_end;
    struct unit *units; /* in the order of their code */
    size_t unit_count;
    struct block *blocks;
    size_t block_count;
    struct block *buckets[BUCKETS];
    bool page_may_have_units[PAGE_FILTER_BYTES];
    bool has_dropped;
    uint64_t *branch_tables[VARIANTS];
} cache;

bool open_code_cache(uint64_t address_space)
{
    size_t bytes = MIN(address_space / PART_OF_ADDRESS_SPACE, MAX_CODE_BYTES) & -MIN_PAGE_BYTES;
    /* A unit takes two cells' room at least, and add_unit allows a block for each cell's room. */
    size_t cells = bytes / CELL_BYTES;
    cache.code_start = cache.code_next = map_own_memory(bytes, -1);
    cache.units = map_own_memory(cells / 2 * sizeof *cache.units, -1);
    cache.blocks = map_own_memory(cells * sizeof *cache.blocks, -1);
    if (!cache.code_start || !cache.units || !cache.blocks ||
        RAW_SYSCALL(SYS_mprotect, cache.code_start, bytes, PROT_READ | PROT_WRITE | PROT_EXEC))
        return false;
    cache.code_end = cache.code_start + bytes;
    return true;
}

uint64_t *branch_table_for(unsigned variant)
{
    uint64_t *known = LOAD_ACQUIRE(cache.branch_tables[variant]);
    uint64_t *table = known ? NULL : map_own_memory(BRANCH_TABLE_ENTRIES * sizeof *table, -1);
    if (!table)
        return known;
    for (size_t index = 0; index < BRANCH_TABLE_ENTRIES; index++)
        table[index] = (uintptr_t)branch_miss;
    if (COMPARE_AND_SWAP(cache.branch_tables[variant], known, table))
        return table;
    munmap(table, BRANCH_TABLE_ENTRIES * sizeof *table);
    return known;
}

static uint64_t *branch_entry(const struct block *block)
{
    return &cache.branch_tables[block->unit->variant][block->ip % BRANCH_TABLE_ENTRIES];
}

static void unmap_between(const void *used_end, const void *end)
{
    uintptr_t start = roundup((uintptr_t)used_end, MIN_PAGE_BYTES);
    if (start < (uintptr_t)end)
        RAW_SYSCALL(SYS_munmap, start, (uintptr_t)end - start);
}

void shrink_code_cache(void)
{
    if (cache.code_end == cache.code_next)
        return;
    size_t cells = (cache.code_end - cache.code_start) / CELL_BYTES;
    unmap_between(cache.units + cache.unit_count, cache.units + cells / 2);
    unmap_between(cache.blocks + cache.block_count, cache.blocks + cells);
    unmap_between(cache.code_next, cache.code_end);
    cache.code_end = cache.code_next;
}

/* Neighbours get neighbouring buckets, but code that lies a large power of two apart does not. */
static struct block **bucket_of(uint64_t ip)
{
    uint64_t granule = ip / GRANULE_BYTES, offset = granule / BUCKETS * HASH_MULTIPLIER >> 40;
    return &cache.buckets[(granule + offset) % BUCKETS];
}

static bool *page_filter(uint64_t address)
{
    return &cache.page_may_have_units[address / MIN_PAGE_BYTES % PAGE_FILTER_BYTES];
}

struct block *find_block(uint64_t ip, unsigned variant)
{
    struct block *block = LOAD_ACQUIRE(*bucket_of(ip));
    while (block && (block->ip != ip || block->unit->variant != variant))
        block = LOAD_ACQUIRE(block->next);
    return block;
}

void list_known_blocks(struct request *request)
{
    uint64_t start = request->address, end = start + request->size;
    uint32_t count = 0;
    for (uint64_t granule = start & -GRANULE_BYTES; granule < end; granule += GRANULE_BYTES)
        for (const struct block *block = *bucket_of(granule); block; block = block->next)
            if (block->ip >= start && block->ip < end && block->unit->variant == request->variant &&
                count < MAX_KNOWN_BLOCKS)
                request->known[count++] = block->ip - start;
    request->known_count = count;
}

/* Returns NULL if the cache is full. */
static uint8_t *take_room(size_t bytes)
{
    bytes = roundup(bytes, CELL_BYTES);
    if (bytes > (size_t)(cache.code_end - cache.code_next))
        return NULL;
    cache.code_next += bytes;
    return cache.code_next - bytes;
}

/* Machine code, with the offsets of what is filled in. */
#define LITTLE_ENDIAN_32(value) (value) & 0xff, (value) >> 8 & 0xff, 0, 0
#define AT_GS(member) 0x25, LITTLE_ENDIAN_32(offsetof(struct guest_state, member))

/* clang-format off */
static const uint8_t cell_code[CELL_STOP] = {
    0xff, 0x25, LITTLE_ENDIAN_32(CELL_STOP + 8 - CELL_ENTRY), /* jmp *displacement(%rip) */
    0x4c, 0x8d, 0x1d, LITTLE_ENDIAN_32(CELL_STOP - 13),       /* lea stop(%rip), %r11 */
    0x65, 0xff, 0x24, AT_GS(enter_runtime),                   /* jmp *%gs:enter_runtime */
};

/* It compares the target without changing a flag. */
static const uint8_t indirect_entry_code[] = {
    0x48, 0xb9, 0, 0, 0, 0, 0, 0, 0, 0,             /* mov $-ip, %rcx */
    0x65, 0x4c, 0x8b, 0x1c, AT_GS(branch_target),   /* mov %gs:branch_target, %r11 */
    0x4a, 0x8d, 0x0c, 0x19,                         /* lea (%rcx,%r11), %rcx */
    0xe3, 0x0d,                                     /* jrcxz past the next two */
    0x49, 0xbb, 0, 0, 0, 0, 0, 0, 0, 0,             /* mov $branch_miss, %r11 */
    0x41, 0xff, 0xe3,                               /* jmp *%r11 */
    0x65, 0x48, 0x8b, 0x0c, AT_GS(registers[RCX]),  /* mov %gs:rcx, %rcx */
    0xe9, 0, 0, 0, 0,                               /* jmp block */
};
enum { ENTRY_IP_AT = 2, ENTRY_MISS_AT = 27, ENTRY_JUMP_AT = sizeof indirect_entry_code - 4 };
/* clang-format on */

_Static_assert(CELL_STOP + sizeof(struct stop) == CELL_BYTES, "a stop fills its cell");

static struct stop *stop_of(const struct unit *unit, size_t index)
{
    return (struct stop *)(unit->code - (index + 1) * CELL_BYTES + CELL_STOP);
}

static void unlink_jump(struct stop *jump)
{
    STORE(jump->displacement, (intptr_t)jump - CELL_STOP + CELL_ENTRY);
}

static void write_cells(struct unit *unit, const struct reply *reply)
{
    for (size_t index = 0; index < unit->stop_count; index++) {
        struct stop *stop = stop_of(unit, index);
        memcpy((uint8_t *)stop - CELL_STOP, cell_code, CELL_STOP);
        *stop = reply->stops[index];
        if (stop->operand.kind != STOP_JUMP)
            continue;
        unit->targets_start = MIN(unit->targets_start, stop->ip);
        unit->targets_end = MAX(unit->targets_end, stop->ip + 1);
        const struct block *target = find_block(stop->ip, unit->variant);
        if (target)
            stop->displacement = (intptr_t)target->code;
        else
            unlink_jump(stop);
    }
}

static void publish_blocks(struct unit *unit, const struct reply *reply)
{
    for (size_t index = 0; index < unit->block_count; index++) {
        struct block *block = &unit->blocks[index];
        uint64_t ip = unit->window + reply->blocks[index].ip;
        *block = (struct block){.ip = ip,
                                .code = unit->code + reply->blocks[index].offset,
                                .unit = unit,
                                .next = *bucket_of(ip)};
        STORE_RELEASE(*bucket_of(ip), block);
    }
}

static uint64_t checksum_of(const uint8_t *code, size_t size)
{
    uint64_t sum = 0, word;
    size_t at = 0;
    for (; at + sizeof word <= size; at += sizeof word) {
        __builtin_memcpy(&word, code + at, sizeof word);
        sum = (sum ^ sum >> 32 ^ word) * HASH_MULTIPLIER;
    }
    for (; at < size; at++)
        sum = (sum ^ sum >> 32 ^ code[at]) * HASH_MULTIPLIER;
    return sum;
}

bool add_unit(const struct request *request, const struct reply *reply, int32_t mapping)
{
    uint64_t window = request->address;
    if (cache.unit_count == MAX_UNITS)
        return false;
    size_t cell_bytes = reply->stop_count * CELL_BYTES, code_bytes = roundup(reply->code_size, 8);
    size_t position_bytes = reply->position_count * sizeof(struct position);
    size_t least = (1 + reply->block_count) * CELL_BYTES;
    uint8_t *room = take_room(MAX(cell_bytes + code_bytes + position_bytes, least));
    if (!room)
        return false;
    struct unit *unit = &cache.units[cache.unit_count];
    uint8_t *code = room + cell_bytes;
    *unit = (struct unit){.window = window,
                          .start = window + reply->start,
                          .end = window + reply->end,
                          .targets_start = UINT64_MAX,
                          .code = code,
                          .positions = memcpy(code + code_bytes, reply->positions, position_bytes),
                          .code_size = reply->code_size,
                          .position_count = reply->position_count,
                          .stop_count = reply->stop_count,
                          .block_count = reply->block_count,
                          .blocks = cache.blocks + cache.block_count,
                          .checksum =
                              checksum_of(request->code + reply->start, reply->end - reply->start),
                          .epoch = LOAD(epoch),
                          .mapping = mapping,
                          .variant = request->variant,
                          .may_change = request->traits & CODE_MAY_CHANGE};
    memcpy(code, reply->code, reply->code_size);
    write_cells(unit, reply);
    cache.block_count += unit->block_count;
    *page_filter(unit->start) = *page_filter(unit->end - 1) = true;
    STORE_RELEASE(cache.unit_count, cache.unit_count + 1);
    publish_blocks(unit, reply);
    return true;
}

static bool is_dropped(const struct unit *unit)
{
    return __atomic_load_n(&unit->is_dropped, __ATOMIC_SEQ_CST);
}

/* These two take no lock, so they look afterwards whether the target was dropped meanwhile. */
void link_jump(struct stop *jump, const struct block *target)
{
    if (unit_at(jump)->variant != target->unit->variant) /* the thread is changing its variant */
        return;
    __atomic_store_n(&jump->displacement, (intptr_t)target->code, __ATOMIC_SEQ_CST);
    if (is_dropped(target->unit))
        unlink_jump(jump);
}

static void add_indirect_entry(struct block *block)
{
    model_lock(&code_lock);
    uint8_t *entry = take_room(sizeof indirect_entry_code);
    model_unlock(&code_lock);
    if (!entry)
        return;
    uint64_t minus_ip = -block->ip, miss = (uintptr_t)branch_miss;
    int32_t distance = block->code - (entry + sizeof indirect_entry_code);
    memcpy(entry, indirect_entry_code, sizeof indirect_entry_code);
    memcpy(entry + ENTRY_IP_AT, &minus_ip, sizeof minus_ip);
    memcpy(entry + ENTRY_MISS_AT, &miss, sizeof miss);
    memcpy(entry + ENTRY_JUMP_AT, &distance, sizeof distance);
    STORE_RELEASE(block->indirect_entry, entry);
}

void link_indirectly(struct block *target)
{
    if (!LOAD_ACQUIRE(target->indirect_entry))
        add_indirect_entry(target);
    uint8_t *entry = LOAD_ACQUIRE(target->indirect_entry);
    uint64_t *place = branch_entry(target);
    if (entry)
        __atomic_store_n(place, (uintptr_t)entry, __ATOMIC_SEQ_CST);
    if (is_dropped(target->unit))
        STORE(*place, (uintptr_t)branch_miss);
}

struct unit *unit_at(const void *code)
{
    size_t low = 0, high = LOAD_ACQUIRE(cache.unit_count), count = high;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (cache.units[middle].code + cache.units[middle].code_size <= (const uint8_t *)code)
            low = middle + 1;
        else
            high = middle;
    }
    struct unit *unit = &cache.units[low];
    bool is_inside =
        low < count && (const uint8_t *)code >= unit->code - unit->stop_count * CELL_BYTES;
    return is_inside ? unit : NULL;
}

bool is_in_dropped_code(const struct stop *stop)
{
    return LOAD(cache.has_dropped) && is_dropped(unit_at(stop));
}

const struct position *position_at(const struct unit *unit, const uint8_t *code)
{
    const struct position *position = unit->positions + unit->position_count - 1;
    while (position > unit->positions && unit->code + position->offset > code)
        position--;
    return position;
}

static void withdraw_blocks(struct unit *unit)
{
    STORE(cache.has_dropped, true);
    __atomic_store_n(&unit->is_dropped, true, __ATOMIC_SEQ_CST);
    for (struct block *block = unit->blocks; block < unit->blocks + unit->block_count; block++) {
        struct block **link = bucket_of(block->ip);
        while (*link != block)
            link = &(*link)->next;
        STORE_RELEASE(*link, block->next);
        STORE(*branch_entry(block), (uintptr_t)branch_miss);
    }
}

/* Jumps to these addresses find their targets anew. */
static void unlink_jumps_to(uint64_t start, uint64_t end)
{
    for (const struct unit *unit = cache.units; unit < cache.units + cache.unit_count; unit++) {
        if (unit->targets_end <= start || end <= unit->targets_start)
            continue;
        for (size_t index = 0; index < unit->stop_count; index++) {
            struct stop *stop = stop_of(unit, index);
            if (stop->operand.kind == STOP_JUMP && stop->ip >= start && stop->ip < end)
                unlink_jump(stop);
        }
    }
}

void drop_unit(struct unit *unit)
{
    if (!unit->is_dropped) {
        withdraw_blocks(unit);
        unlink_jumps_to(unit->start, unit->end);
    }
}

static bool may_have_units(uint64_t start, uint64_t size)
{
    if (size / MIN_PAGE_BYTES >= PAGE_FILTER_BYTES)
        return true;
    for (uint64_t offset = 0; offset < size; offset += MIN_PAGE_BYTES)
        if (*page_filter(start + offset))
            return true;
    return false;
}

void drop_code(uint64_t start, uint64_t size)
{
    if (!may_have_units(start, size))
        return;
    uint64_t end = start + roundup(size, MIN_PAGE_BYTES), lowest = UINT64_MAX, highest = 0;
    for (struct unit *unit = cache.units; unit < cache.units + cache.unit_count; unit++) {
        if (unit->is_dropped || unit->end <= start || end <= unit->start)
            continue;
        withdraw_blocks(unit);
        lowest = MIN(lowest, unit->start);
        highest = MAX(highest, unit->end);
    }
    if (highest)
        unlink_jumps_to(lowest, highest);
}

void begin_epoch(void)
{
    model_lock(&code_lock);
    forget_code_ranges(0, UINT64_MAX);
    STORE(epoch, epoch + 1);
    model_unlock(&code_lock);
}

/* Most pages have many units, and each answer takes system calls. */
static struct page_rights rights_of(uint64_t page)
{
    static struct page_rights known[KNOWN_PAGES];
    struct page_rights *rights = &known[page / MIN_PAGE_BYTES % KNOWN_PAGES];
    if (rights->page != page || rights->epoch != epoch)
        *rights = (struct page_rights){page, epoch, can_read(page), can_write(page)};
    return *rights;
}

/* A unit in writable memory would need to check itself. */
static bool fits_program(const struct unit *unit)
{
    for (uint64_t page = unit->start & -MIN_PAGE_BYTES; page < unit->end; page += MIN_PAGE_BYTES) {
        struct page_rights rights = rights_of(page);
        if (!rights.is_readable || (rights.is_writable && !unit->may_change))
            return false;
    }
    return checksum_of((const uint8_t *)unit->start, unit->end - unit->start) == unit->checksum;
}

bool confirm_unit(struct unit *unit)
{
    if (LOAD_ACQUIRE(unit->epoch) == LOAD(epoch))
        return true;
    model_lock(&code_lock);
    bool fits = !unit->is_dropped && fits_program(unit);
    if (fits)
        STORE_RELEASE(unit->epoch, epoch);
    else
        drop_unit(unit);
    model_unlock(&code_lock);
    return fits;
}
