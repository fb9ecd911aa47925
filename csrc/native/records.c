/* Splitting a stream of perf records into columns. Nothing in the stream is trusted. */
#include "records.h"

#include <string.h>

struct cursor {
    const char *buffer;
    size_t at, end;
    bool overrun;
};

static size_t skip(struct cursor *cursor, uint64_t bytes)
{
    size_t start = cursor->at;
    if (bytes > cursor->end - start)
        cursor->overrun = true;
    else
        cursor->at += bytes;
    return start;
}

static uint64_t word(struct cursor *cursor)
{
    uint64_t value = 0;
    size_t start = skip(cursor, sizeof value);
    if (!cursor->overrun)
        memcpy(&value, cursor->buffer + start, sizeof value);
    return value;
}

static uint64_t word_if(struct cursor *cursor, uint64_t present)
{
    return present ? word(cursor) : 0;
}

bool read_header(const char *buffer, size_t size, size_t offset, struct perf_event_header *header)
{
    if (size - offset < sizeof *header)
        return false;
    memcpy(header, buffer + offset, sizeof *header);
    return header->size >= sizeof *header && header->size <= size - offset;
}

static void read_task_and_time(struct cursor *cursor, uint64_t type, struct hwc_sample *sample)
{
    uint64_t task = word_if(cursor, type & PERF_SAMPLE_TID);
    sample->pid = (uint32_t)task;
    sample->tid = task >> 32;
    sample->time = word_if(cursor, type & PERF_SAMPLE_TIME);
}

bool read_sample(const struct hwc_format *format, const char *buffer, size_t offset, size_t size,
                 struct hwc_sample *sample)
{
    struct cursor cursor = {buffer, offset + sizeof(struct perf_event_header), offset + size, false};
    uint64_t type = format->sample_type;
    *sample = (struct hwc_sample){.ip = word_if(&cursor, type & PERF_SAMPLE_IP)};
    read_task_and_time(&cursor, type, sample);
    sample->cpu = (uint32_t)word_if(&cursor, type & PERF_SAMPLE_CPU);
    uint64_t abi = word_if(&cursor, type & PERF_SAMPLE_REGS_USER);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
        size_t registers = skip(&cursor, UINT64_C(8) * format->register_count);
        sample->registers = abi == PERF_SAMPLE_REGS_ABI_64 ? registers : 0;
    }
    uint64_t room = word_if(&cursor, type & PERF_SAMPLE_STACK_USER);
    if (room) {
        sample->stack = skip(&cursor, room);
        uint64_t filled = word(&cursor);
        sample->stack_size = (uint32_t)(filled < room ? filled : room);
    }
    return !cursor.overrun;
}

/* The task and time that end each of the kernel's other records. */
static bool read_trailer(const struct hwc_format *format, const char *buffer, size_t offset,
                         size_t size, struct hwc_sample *sample)
{
    uint64_t fields = format->sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU);
    size_t length = 8 * (size_t)__builtin_popcountll(fields);
    if (size < sizeof(struct perf_event_header) + length)
        return false;
    struct cursor cursor = {buffer, offset + size - length, offset + size, false};
    read_task_and_time(&cursor, fields, sample);
    return true;
}

static bool add_record(const struct hwc_format *format, const char *buffer, size_t offset,
                       const struct perf_event_header *header, struct hwc_records *records)
{
    struct hwc_sample sample = {0};
    if (header->type == PERF_RECORD_SAMPLE) {
        if (!read_sample(format, buffer, offset, header->size, &sample))
            return false;
        if (records->samples)
            records->samples[records->sample_count] = sample;
        records->sample_count++;
        return true;
    }
    if (header->type < HWC_RECORD_CODE &&
        !read_trailer(format, buffer, offset, header->size, &sample))
        return false;
    if (header->type == PERF_RECORD_SWITCH) {
        if (records->switches)
            records->switches[records->switch_count] = (struct hwc_switch){
                sample.time, sample.tid, !(header->misc & PERF_RECORD_MISC_SWITCH_OUT)};
        records->switch_count++;
    } else {
        if (records->others)
            records->others[records->other_count] = (struct hwc_other){sample.time, offset};
        records->other_count++;
    }
    return true;
}

size_t hwc_records_parse(const struct hwc_format *format, const char *buffer, size_t size,
                         struct hwc_records *records)
{
    records->sample_count = records->switch_count = 0;
    records->other_count = records->malformed_count = 0;
    size_t offset = 0;
    for (struct perf_event_header header; read_header(buffer, size, offset, &header);
         offset += header.size)
        records->malformed_count += !add_record(format, buffer, offset, &header, records);
    return offset;
}
