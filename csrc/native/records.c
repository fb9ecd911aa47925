/* Splitting a stream of perf records into columns. Nothing in the stream is trusted. */
#include "record_reader.h"

#include <string.h>

/* Numbers that older kernel headers lack, and those of perf's own records. */
enum {
    SAMPLE_WEIGHT_STRUCT = 1 << 24,
    READ_LOST = 1 << 4,
    BRANCH_HARDWARE_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
    FIRST_TOOL_RECORD = 64,
    RECORD_TRACING_DATA = 66,
};

struct cursor {
    const char *buffer;
    size_t at, end;
    bool overrun;
};

/* Passes over `count` items of `each` bytes, and returns where they start. */
static size_t skip(struct cursor *cursor, uint64_t count, uint64_t each)
{
    size_t start = cursor->at;
    if (count > (cursor->end - start) / each)
        cursor->overrun = true;
    else
        cursor->at += count * each;
    return start;
}

static uint64_t read_number(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    size_t start = skip(cursor, 1, size);
    if (!cursor->overrun)
        memcpy(&value, cursor->buffer + start, size);
    return value;
}

static uint64_t read_word_if(struct cursor *cursor, uint64_t present)
{
    return present ? read_number(cursor, 8) : 0;
}

static unsigned count_present(uint64_t type, uint64_t fields)
{
    return __builtin_popcountll(type & fields);
}

static struct cursor body_of(const char *buffer, size_t offset, size_t size)
{
    return (struct cursor){buffer, offset + sizeof(struct perf_event_header), offset + size, false};
}

size_t read_header(const char *buffer, size_t size, size_t offset, struct perf_event_header *header)
{
    if (size - offset < sizeof *header)
        return 0;
    memcpy(header, buffer + offset, sizeof *header);
    if (header->size < sizeof *header || header->size > size - offset)
        return 0;
    /* These two are followed by data that their size does not include. */
    struct cursor body = body_of(buffer, offset, header->size);
    uint64_t more = 0;
    if (header->type == HWC_RECORD_AUXTRACE)
        more = read_number(&body, 8);
    else if (header->type == RECORD_TRACING_DATA)
        more = (read_number(&body, 4) + 7) / 8 * 8;
    if (body.overrun || more > size - offset - header->size)
        return 0;
    return header->size + more;
}

/* Returns the index of the event with this id, or 0 if there is none: perf gives the id 0 to the
 * records that it makes up. */
static size_t event_with_id(const struct hwc_format *format, uint64_t id)
{
    size_t low = 0, high = format->id_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (format->ids[middle].id == id)
            return format->ids[middle].event;
        if (format->ids[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

/* Every event of a stream has its id in the same place. */
static size_t event_of_sample(const struct hwc_format *format, struct cursor cursor)
{
    uint64_t type = format->events[0].sample_type;
    if (!format->id_count || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return 0;
    if (!(type & PERF_SAMPLE_IDENTIFIER))
        skip(&cursor,
             count_present(type,
                           PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR),
             8);
    return event_with_id(format, read_number(&cursor, 8));
}

static void read_task_and_time(struct cursor *cursor, uint64_t type, struct hwc_sample *sample)
{
    uint64_t task = read_word_if(cursor, type & PERF_SAMPLE_TID);
    sample->pid = (uint32_t)task;
    sample->tid = task >> 32;
    sample->time = read_word_if(cursor, type & PERF_SAMPLE_TIME);
}

static void read_cpu(struct cursor *cursor, uint64_t type, struct hwc_sample *sample)
{
    skip(cursor, count_present(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID), 8);
    sample->cpu = type & PERF_SAMPLE_CPU ? (uint32_t)read_number(cursor, 8) : UINT32_MAX;
}

static void read_lists(struct cursor *cursor, const struct hwc_event_format *event,
                       struct hwc_sample *sample)
{
    uint64_t type = event->sample_type, read = event->read_format;
    if (type & PERF_SAMPLE_READ) {
        uint64_t values = read & PERF_FORMAT_GROUP ? read_number(cursor, 8) : 1;
        skip(cursor,
             count_present(read, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING),
             8);
        skip(cursor, values, 8 + 8 * count_present(read, PERF_FORMAT_ID | READ_LOST));
    }
    if (type & PERF_SAMPLE_CALLCHAIN) {
        sample->call_chain = cursor->at;
        skip(cursor, read_number(cursor, 8), 8);
    }
    if (type & PERF_SAMPLE_RAW)
        skip(cursor, read_number(cursor, 4), 1);
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t branches = read_number(cursor, 8);
        read_word_if(cursor, event->branch_type & BRANCH_HARDWARE_INDEX);
        skip(cursor, branches, event->branch_type & BRANCH_COUNTERS ? 32 : 24);
    }
}

static void read_user_state(struct cursor *cursor, const struct hwc_event_format *event,
                            struct hwc_sample *sample)
{
    uint64_t abi = read_word_if(cursor, event->sample_type & PERF_SAMPLE_REGS_USER);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
        size_t registers = skip(cursor, __builtin_popcountll(event->register_mask), 8);
        sample->registers = abi == PERF_SAMPLE_REGS_ABI_64 ? registers : 0;
    }
    uint64_t room = read_word_if(cursor, event->sample_type & PERF_SAMPLE_STACK_USER);
    if (room) {
        sample->stack = skip(cursor, room, 1);
        uint64_t filled = read_number(cursor, 8);
        sample->stack_size = (uint32_t)(filled < room ? filled : room);
    }
}

bool read_sample(const struct hwc_format *format, const char *buffer, size_t offset,
                 const struct perf_event_header *header, struct hwc_sample *sample)
{
    struct cursor cursor = body_of(buffer, offset, header->size);
    size_t index = event_of_sample(format, cursor);
    const struct hwc_event_format *event = &format->events[index];
    uint64_t type = event->sample_type;
    read_word_if(&cursor, type & PERF_SAMPLE_IDENTIFIER);
    *sample = (struct hwc_sample){
        .ip = read_word_if(&cursor, type & PERF_SAMPLE_IP), .event = index, .misc = header->misc};
    read_task_and_time(&cursor, type, sample);
    sample->address = read_word_if(&cursor, type & PERF_SAMPLE_ADDR);
    read_cpu(&cursor, type, sample);
    sample->period = type & PERF_SAMPLE_PERIOD ? read_number(&cursor, 8) : event->period;
    read_lists(&cursor, event, sample);
    read_user_state(&cursor, event, sample);
    sample->latency =
        (uint32_t)read_word_if(&cursor, type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
    sample->data_source = read_word_if(&cursor, type & PERF_SAMPLE_DATA_SRC);
    return !cursor.overrun;
}

bool read_register(const struct hwc_format *format, const char *buffer,
                   const struct hwc_sample *sample, unsigned bit, uint64_t *value)
{
    uint64_t mask = format->events[sample->event].register_mask;
    if (!sample->registers || !(mask >> bit & 1))
        return false;
    size_t position = __builtin_popcountll(mask & ((UINT64_C(1) << bit) - 1));
    memcpy(value, buffer + sample->registers + 8 * position, sizeof *value);
    return true;
}

/* Reads the task, time and CPU that end each of the kernel's other records. */
static bool read_trailer(const struct hwc_format *format, const char *buffer, size_t offset,
                         size_t size, struct hwc_sample *sample)
{
    struct cursor cursor = body_of(buffer, offset, size);
    uint64_t type = format->events[0].sample_type;
    if (type & PERF_SAMPLE_IDENTIFIER && cursor.end - cursor.at >= 8) {
        struct cursor last = {buffer, cursor.end - 8, cursor.end, false};
        type = format->events[event_with_id(format, read_number(&last, 8))].sample_type;
    }
    size_t length = 8 * count_present(type, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                                PERF_SAMPLE_IDENTIFIER);
    if (length > cursor.end - cursor.at)
        return false;
    cursor.at = cursor.end - length;
    read_task_and_time(&cursor, type, sample);
    read_cpu(&cursor, type, sample);
    return true;
}

bool read_task(const struct hwc_format *format, const char *buffer, size_t offset,
               const struct perf_event_header *header, struct hwc_sample *sample)
{
    if (header->type == PERF_RECORD_SAMPLE)
        return read_sample(format, buffer, offset, header, sample);
    return format->has_trailers && read_trailer(format, buffer, offset, header->size, sample);
}

static bool add_record(const struct hwc_format *format, const char *buffer, size_t offset,
                       const struct perf_event_header *header, struct hwc_records *records)
{
    struct hwc_sample sample = {0};
    if (header->type == PERF_RECORD_SAMPLE) {
        if (!format->event_count || !read_sample(format, buffer, offset, header, &sample))
            return false;
        if (records->sample_count < records->sample_room)
            records->samples[records->sample_count] = sample;
        records->sample_count++;
        return true;
    }
    if (header->type < FIRST_TOOL_RECORD && format->event_count && format->has_trailers &&
        !read_trailer(format, buffer, offset, header->size, &sample))
        return false;
    if (header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        if (records->switch_count < records->switch_room)
            records->switches[records->switch_count] =
                (struct hwc_switch){sample.time,
                                    sample.pid,
                                    sample.tid,
                                    sample.cpu,
                                    !(header->misc & PERF_RECORD_MISC_SWITCH_OUT),
                                    !!(header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)};
        records->switch_count++;
    } else {
        if (records->other_count < records->other_room)
            records->others[records->other_count] =
                (struct hwc_other){sample.time, offset, header->type, header->misc, header->size};
        records->other_count++;
    }
    return true;
}

size_t hwc_records_parse(const struct hwc_format *format, const char *buffer, size_t size,
                         struct hwc_records *records)
{
    records->sample_count = records->switch_count = 0;
    records->other_count = records->malformed_count = 0;
    struct perf_event_header header;
    size_t offset = 0;
    for (size_t length; (length = read_header(buffer, size, offset, &header)); offset += length)
        records->malformed_count += !add_record(format, buffer, offset, &header, records);
    return offset;
}
