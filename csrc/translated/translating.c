/* Asking the translator for the code at an address. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/param.h>

#include "../common/mailbox.h"
#include "feed.h"

/* Loops lead back a little way from a block, and most else leads on. */
enum { BYTES_BEFORE_ENTRY = 1024, MAX_INSTRUCTION_BYTES = 15 };
enum { KNOWN_RANGES = 1024 };

/* A mapping, as far as translating goes. */
struct code_range {
    uint64_t start, end;
    bool is_executable, is_readable;
    uint32_t traits;
    int32_t mapping; /* the feed's number for it */
};

/* All of these are under code_lock. */
static struct code_range ranges[KNOWN_RANGES];
static unsigned ranges_added;
static uint32_t next_tally = TALLIES_AT;

static struct code_range *end_of_ranges(void) { return ranges + MIN(ranges_added, KNOWN_RANGES); }

void forget_code_ranges(uint64_t start, uint64_t size)
{
    for (struct code_range *range = ranges; range < end_of_ranges(); range++)
        if (range->start < start + size && start < range->end)
            range->start = range->end = 0;
}

static struct code_range range_of(const struct mapping *mapping)
{
    const char *rights = strchr(mapping->text, ' ') + 1;
    struct code_range range = {.start = mapping->start,
                               .end = mapping->end,
                               .is_executable = rights[2] == 'x',
                               .is_readable = rights[0] == 'r',
                               .mapping = feed_note_mapping(mapping)};
    /* A program that was built with `hwcount cc` makes its atomic accesses in that library. */
    if (strstr(mapping->text, "/libhwcount_") && !strstr(mapping->text, "/libhwcount_exact"))
        range.traits |= CODE_IS_UNWATCHED;
    else if (owner_of_code(mapping) == PROGRAM_CODE)
        range.traits |= CODE_IS_PROGRAM;
    if (rights[1] == 'w' || mapping->shared)
        range.traits |= CODE_MAY_CHANGE;
    return range;
}

static struct code_range read_range(uint64_t address)
{
    static struct maps_file maps;
    uint64_t page = address & -MIN_PAGE_BYTES;
    if (!maps_open(&maps)) { /* the program has changed its root, or has no descriptor to spare */
        bool exists = can_read(page);
        return (struct code_range){page,   page + MIN_PAGE_BYTES, exists,
                                   exists, CODE_MAY_CHANGE,       -1};
    }
    struct code_range range = {0};
    struct mapping mapping;
    while (maps_next(&maps, &mapping) && mapping.start <= address)
        if (address < mapping.end)
            range = range_of(&mapping);
    maps_close(&maps);
    return range;
}

static struct code_range range_at(uint64_t address)
{
    for (const struct code_range *range = ranges; range < end_of_ranges(); range++)
        if (range->start <= address && address < range->end)
            return *range;
    struct code_range range = read_range(address);
    if (range.is_executable)
        ranges[ranges_added++ % KNOWN_RANGES] = range;
    return range;
}

bool is_program_code(uint64_t ip)
{
    model_lock(&code_lock);
    bool is_program = range_at(ip).traits & CODE_IS_PROGRAM;
    model_unlock(&code_lock);
    return is_program;
}

/* The last instruction of a mapping may run on into the next. */
static struct code_range range_for_block(uint64_t ip)
{
    struct code_range range = range_at(ip);
    if (range.is_executable && range.end - ip < MAX_INSTRUCTION_BYTES) {
        struct code_range next = range_at(range.end);
        if (next.is_executable && next.is_readable) {
            range.end = next.end;
            range.traits |= next.traits & CODE_MAY_CHANGE;
        }
    }
    return range;
}

/* A page of a mapping cannot be read if it lies past the end of its file. */
static void write_request(struct request *request, uint64_t ip, const struct code_range *range)
{
    uint64_t page = ip & -MIN_PAGE_BYTES, next_page = page + MIN_PAGE_BYTES;
    uint64_t start = ip - MIN(ip - range->start, BYTES_BEFORE_ENTRY);
    uint64_t end = MIN(start + WINDOW_BYTES, range->end);
    if (start < page && !can_read(start))
        start = page;
    if (end > next_page && !can_read(next_page))
        end = next_page;
    request->address = start;
    request->size = end - start;
    request->entry = ip - start;
    request->traits = range->traits;
    request->first_tally = next_tally;
    memcpy(request->code, (const void *)start, end - start);
    list_known_blocks(request);
}

/* Returns false if there is no room. */
static bool accept_reply(const struct mailbox *mailbox, const struct code_range *range)
{
    if (mailbox->reply.tally_end > tally_end)
        return false;
    next_tally = mailbox->reply.tally_end;
    return add_unit(&mailbox->request, &mailbox->reply, range->mapping);
}

static void translate(uint64_t ip, unsigned variant, const struct code_range *range)
{
    struct channel *asked = LOAD(channel);
    struct mailbox *mailbox = claim_mailbox(asked);
    if (!mailbox)
        return depart(DEPARTED_NO_TRANSLATOR);
    mailbox->request.variant = variant;
    write_request(&mailbox->request, ip, range);
    if (!ask_translator(asked, mailbox))
        return depart(DEPARTED_NO_TRANSLATOR);
    if (!accept_reply(mailbox, range))
        depart(DEPARTED_NO_MEMORY);
    free_mailbox(asked, mailbox);
}

struct block *block_at(uint64_t ip, unsigned variant)
{
    struct block *block = find_block(ip, variant);
    if (block)
        return block;
    model_lock(&code_lock);
    if (!find_block(ip, variant) && present_departure() == NO_DEPARTURE) {
        struct code_range range = range_for_block(ip);
        if (range.is_executable && range.is_readable && can_read(ip & -MIN_PAGE_BYTES))
            translate(ip, variant, &range);
        else if (range.is_executable)
            depart(DEPARTED_UNREADABLE_CODE);
    }
    block = find_block(ip, variant);
    model_unlock(&code_lock);
    return block;
}
