/* The packets of Arm's Statistical Profiling Extension. Nothing in them is trusted. */
#include <stdbool.h>
#include <string.h>

#include "core.h"

enum { END = 0x01, TIMESTAMP = 0x71, PREFIX = 0x20 };
enum { INSTRUCTION_ADDRESS = 0, DATA_ADDRESS = 2, TOTAL_LATENCY = 0 };

static const struct hwc_spe_record BLANK = {.context = -1, .source = -1, .operation = -1};

/* The top byte holds other things; a kernel address has it all ones. */
static uint64_t address_in(uint64_t payload, bool in_kernel)
{
    return payload << 8 >> 8 | (in_kernel ? UINT64_C(0xff) << 56 : 0);
}

static void take_packet(struct hwc_spe_record *record, unsigned header, unsigned high_index,
                        uint64_t payload)
{
    unsigned index = high_index << 3 | (header & 7), level = payload >> 61 & 3;
    if (header == TIMESTAMP)
        record->ticks = payload;
    else if ((header & 0xf8) == 0xb0 && index == INSTRUCTION_ADDRESS)
        record->ip = address_in(payload, payload >> 63 && (level == 1 || level == 2));
    else if ((header & 0xf8) == 0xb0 && index == DATA_ADDRESS)
        record->address = address_in(payload, (payload >> 52 & 15) == 15);
    else if ((header & 0xf8) == 0x98 && index == TOTAL_LATENCY)
        record->latency = payload;
    else if ((header & 0xcf) == 0x42)
        record->events = payload;
    else if ((header & 0xcf) == 0x43)
        record->source = payload & INT32_MAX;
    else if (header == 0x49)
        record->operation = payload;
    else if ((header & 0xfc) == 0x64)
        record->context = payload & INT32_MAX;
}

size_t hwc_spe_decode(const uint8_t *bytes, size_t size, struct hwc_spe_record *records,
                      size_t room)
{
    struct hwc_spe_record record = BLANK;
    size_t count = 0;
    for (size_t at = 0; at < size;) {
        unsigned header = bytes[at++], high_index = 0;
        if ((header & 0xfc) == PREFIX && at < size) {
            high_index = header & 3;
            header = bytes[at++];
        }
        if (header >= 0x40) {
            size_t length = 1 << (header >> 4 & 3);
            uint64_t payload = 0;
            if (length > size - at)
                break;
            memcpy(&payload, bytes + at, length);
            at += length;
            take_packet(&record, header, high_index, payload);
        }
        if (header == END || header == TIMESTAMP) {
            if (record.ip && count++ < room)
                records[count - 1] = record;
            record = BLANK;
        }
    }
    return count;
}
