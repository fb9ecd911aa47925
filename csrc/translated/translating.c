/* Asking the translator for the code at an address. */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "../common/profiler.h"
#include "runtime.h"

/* Loops lead back a little way from a block, and most else leads on. */
enum { BYTES_BEFORE_ENTRY = 1024, MAX_INSTRUCTION_BYTES = 15 };
enum { KNOWN_RANGES = 1024 };
/* Most answers come sooner than a sleep would end. Waits are counted in ticks and not by the clock,
 * so that a job which is stopped for an hour does not give up when it goes on. */
enum { YIELDS_BEFORE_SLEEP = 2000, TICK_NANOSECONDS = 10000000, MAX_TICKS = 2000 };

/* A mapping, as far as translating goes. */
struct code_range {
    uint64_t start, end;
    bool is_executable, is_readable;
    uint32_t traits;
};

/* All of these are under code_lock. */
static struct code_range ranges[KNOWN_RANGES];
static unsigned ranges_added;
static uint32_t next_tally = TALLIES_AT;

bool has_translator(void) { return !(LOAD(channel->translator) & FUTEX_OWNER_DIED); }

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
    struct code_range range = {mapping->start, mapping->end, rights[2] == 'x', rights[0] == 'r', 0};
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
        return (struct code_range){page, page + MIN_PAGE_BYTES, exists, exists, CODE_MAY_CHANGE};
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
    request->permit_shift = shape.permit_shift;
    memcpy(request->code, (const void *)start, end - start);
    list_known_blocks(request);
}

static void sleep_for_a_tick(uint32_t *word, uint32_t value)
{
    struct timespec tick = {0, TICK_NANOSECONDS};
    RAW_SYSCALL(SYS_futex, word, FUTEX_WAIT, value, &tick);
}

/* Returns the mailbox's number, or -1. */
static int claim_mailbox(void)
{
    struct thread_ids ids;
    int32_t owner = profiler_ids(&ids) ? (int32_t)ids.tid : UNKNOWN_OWNER;
    for (int tick = 0; tick < MAX_TICKS && has_translator(); tick++) {
        for (int number = 0; number < MAILBOXES; number++) {
            int32_t nobody = NO_OWNER;
            if (COMPARE_AND_SWAP(channel->owners[number], nobody, owner))
                return number;
        }
        uint32_t never_woken = 0;
        sleep_for_a_tick(&never_woken, 0);
    }
    return -1;
}

static bool is_answered(int number)
{
    return __atomic_load_n(&channel->states[number], __ATOMIC_SEQ_CST) == MAILBOX_ANSWERED;
}

static bool ask(int number)
{
    STORE(channel->sleepers[number], 0);
    STORE_RELEASE(channel->states[number], MAILBOX_ASKED);
    __atomic_fetch_add(&channel->doorbell, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&channel->translator_sleeps, __ATOMIC_SEQ_CST))
        RAW_SYSCALL(SYS_futex, &channel->doorbell, FUTEX_WAKE, 1);
    /* A yield returns at once if the translator has a CPU of its own, and else gives it this. */
    for (int turn = 0; turn < YIELDS_BEFORE_SLEEP && !is_answered(number); turn++)
        RAW_SYSCALL(SYS_sched_yield);
    __atomic_store_n(&channel->sleepers[number], 1, __ATOMIC_SEQ_CST);
    for (int tick = 0; tick < MAX_TICKS && !is_answered(number) && has_translator(); tick++)
        sleep_for_a_tick(&channel->states[number], MAILBOX_ASKED);
    return is_answered(number);
}

static void translate(uint64_t ip, const struct code_range *range)
{
    int number = claim_mailbox();
    if (number < 0)
        return depart(DEPARTED_NO_TRANSLATOR);
    struct mailbox *mailbox = &channel->mailboxes[number];
    write_request(&mailbox->request, ip, range);
    if (!ask(number)) {
        /* Each later program of the run would otherwise wait as long again. */
        __atomic_fetch_or(&channel->translator, FUTEX_OWNER_DIED, __ATOMIC_RELAXED);
        return depart(DEPARTED_NO_TRANSLATOR);
    }
    if (mailbox->reply.tally_end <= tally_end &&
        add_unit(mailbox->request.address, &mailbox->reply))
        next_tally = mailbox->reply.tally_end;
    else
        depart(DEPARTED_NO_MEMORY);
    STORE_RELEASE(channel->owners[number], NO_OWNER);
}

struct block *block_at(uint64_t ip)
{
    struct block *block = find_block(ip);
    if (block)
        return block;
    model_lock(&code_lock);
    if (!find_block(ip) && !must_leave()) {
        struct code_range range = range_for_block(ip);
        if (range.is_executable && range.is_readable && can_read(ip & -MIN_PAGE_BYTES))
            translate(ip, &range);
        else if (range.is_executable)
            depart(DEPARTED_UNREADABLE_CODE);
    }
    block = find_block(ip);
    model_unlock(&code_lock);
    return block;
}
