#include "stack_changes.h"

#include <string.h>
#include <sys/param.h>

#include "../common/compiler.h"
#include "record_reader.h"

enum { TOP_WORDS = HWC_STACK_TOP_BYTES / 8, MAX_WORDS = HWC_STACK_BYTES / 8 };

/* The new values follow, then their 16-bit positions in rising order, and then padding. */
struct changes {
    uint64_t stack_pointer;
    uint32_t words; /* in the whole copy */
    uint32_t count;
};

static size_t bytes_of(const struct changes *changes)
{
    return sizeof *changes + 8 * (size_t)changes->count + roundup(2 * (size_t)changes->count, 8);
}

/* Returns what is known from a word of the stack on, and how many words of its page that is. */
static uint64_t *known_words(struct hwc_known_stacks *known, uint32_t pid, uint64_t stack_pointer,
                             size_t position, size_t *count)
{
    uint64_t word = stack_pointer / 8 + position, in_page = word % HWC_STACK_PAGE_WORDS;
    uint64_t page = (word / HWC_STACK_PAGE_WORDS + ((uint64_t)pid << 36)) * HASH_MULTIPLIER >> 32;
    *count = HWC_STACK_PAGE_WORDS - in_page;
    return &known->pages[page % HWC_KNOWN_STACK_PAGES][in_page];
}

/* Writes the changes in the part of `stack` below its top, and returns their length. */
static size_t write_changes(struct hwc_known_stacks *known, const struct hwc_sample *sample,
                            uint64_t stack_pointer, const char *stack, char *out)
{
    struct changes changes = {stack_pointer, MIN(sample->stack_size / 8, MAX_WORDS), 0};
    uint16_t positions[MAX_WORDS + 3] = {0};
    char *values = out + sizeof changes;
    for (size_t position = TOP_WORDS, count; position < changes.words;) {
        uint64_t *word = known_words(known, sample->pid, stack_pointer, position, &count);
        for (size_t end = MIN(position + count, changes.words); position < end; position++, word++)
            if (memcmp(word, stack + 8 * position, 8)) {
                memcpy(word, stack + 8 * position, 8);
                memcpy(values + 8 * changes.count, word, 8);
                positions[changes.count++] = position;
            }
    }
    memcpy(out, &changes, sizeof changes);
    memcpy(values + 8 * changes.count, positions, roundup(2 * changes.count, 8));
    return bytes_of(&changes);
}

/* The result is still a sample as perf has them: the changes lie in the room for the stack. */
static size_t shorten(struct hwc_known_stacks *known, const struct hwc_format *format,
                      const char *record, struct perf_event_header header,
                      const struct hwc_sample *sample, char *out)
{
    uint64_t old_room, stack_pointer = 0;
    memcpy(&old_room, record + sample->stack - 8, 8);
    read_register(format, record, sample, STACK_POINTER_BIT, &stack_pointer);
    uint64_t filled = MIN(sample->stack_size / 8 * 8, HWC_STACK_TOP_BYTES), room = filled;
    memcpy(out, record, sample->stack + filled);
    if (sample->stack_size / 8 > TOP_WORDS) {
        room += write_changes(known, sample, stack_pointer, record + sample->stack,
                              out + sample->stack + filled);
        header.misc |= HWC_MISC_STACK_CHANGES;
    }
    size_t old_rest = sample->stack + old_room + 8, rest = sample->stack + room;
    memcpy(out + sample->stack - 8, &room, 8);
    if (room) { /* or else the record has no word for how much is filled */
        memcpy(out + rest, &filled, 8);
        rest += 8;
    }
    memcpy(out + rest, record + old_rest, header.size - old_rest);
    header.size = rest + header.size - old_rest;
    memcpy(out, &header, sizeof header);
    return header.size;
}

size_t hwc_shorten_stacks(struct hwc_known_stacks *known, const struct hwc_format *format,
                          const char *records, size_t size, char *out)
{
    struct perf_event_header header;
    struct hwc_sample sample;
    size_t offset = 0, used = 0;
    for (size_t length; (length = read_header(records, size, offset, &header)); offset += length) {
        const char *record = records + offset;
        /* Only a program that writes over the signal source's ring makes a longer one. */
        bool is_sample = header.type == PERF_RECORD_SAMPLE && length < 2 * HWC_STACK_BYTES;
        if (is_sample && read_sample(format, record, 0, &header, &sample) && sample.stack) {
            used += shorten(known, format, record, header, &sample, out + used);
        } else {
            memcpy(out + used, record, length);
            used += length;
        }
    }
    memcpy(out + used, records + offset, size - offset);
    return used + size - offset;
}

size_t hwc_restore_stack(struct hwc_known_stacks *known, const char *buffer, size_t size,
                         const struct hwc_sample *sample, uint64_t *out)
{
    struct changes changes;
    size_t start = sample->stack + HWC_STACK_TOP_BYTES;
    if (start + sizeof changes > size)
        return 0;
    memcpy(&changes, buffer + start, sizeof changes);
    if (changes.words > MAX_WORDS || bytes_of(&changes) > size - start)
        return 0;
    memcpy(out, buffer + sample->stack, HWC_STACK_TOP_BYTES);
    const char *values = buffer + start + sizeof changes;
    const char *positions = values + 8 * (size_t)changes.count;
    size_t next = 0;
    for (size_t position = TOP_WORDS, count; position < changes.words; position += count) {
        uint64_t *words = known_words(known, sample->pid, changes.stack_pointer, position, &count);
        count = MIN(count, changes.words - position);
        for (uint16_t changed; next < changes.count; next++) {
            memcpy(&changed, positions + 2 * next, 2);
            if (changed - position >= count)
                break;
            memcpy(&words[changed - position], values + 8 * next, 8);
        }
        memcpy(out + position, words, 8 * count);
    }
    return 8 * changes.words;
}
