/* The packets of Arm's Statistical Profiling Extension. Nothing in them is trusted. */
#include <stdbool.h>
#include <string.h>

#include "spe.h"

/* A packet's header, less the bits that give its index or its length. */
enum {
    END = 0x01,
    PREFIX = 0x20, /* of an extended header, which has two more bits of the index */
    EVENTS = 0x42,
    DATA_SOURCE = 0x43,
    LOAD_OR_STORE = 0x49,
    CONTEXT = 0x64,
    TIMESTAMP = 0x71,
    COUNTER = 0x98,
    ADDRESS = 0xb0,
};
enum { FIRST_WITH_PAYLOAD = 0x40, INDEX_BITS = 0x07, SHORT_INDEX_BITS = 0x03, LENGTH_BITS = 0x30 };
/* The indices of addresses, and of a counter. */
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
    unsigned index = high_index << 3 | (header & INDEX_BITS);
    if (header == TIMESTAMP) {
        record->ticks = payload;
    } else if ((header & ~INDEX_BITS) == ADDRESS && index == INSTRUCTION_ADDRESS) {
        bool non_secure = payload >> 63;
        unsigned exception_level = payload >> 61 & 3;
        bool in_kernel = non_secure && (exception_level == 1 || exception_level == 2);
        record->ip = address_in(payload, in_kernel);
    } else if ((header & ~INDEX_BITS) == ADDRESS && index == DATA_ADDRESS) {
        bool in_kernel = (payload >> 52 & 0xf) == 0xf;
        record->address = address_in(payload, in_kernel);
    } else if ((header & ~INDEX_BITS) == COUNTER && index == TOTAL_LATENCY) {
        record->latency = payload;
    } else if ((header & ~LENGTH_BITS) == EVENTS) {
        record->events = payload;
    } else if ((header & ~LENGTH_BITS) == DATA_SOURCE) {
        record->source = payload & INT32_MAX;
    } else if (header == LOAD_OR_STORE) {
        record->operation = payload;
    } else if ((header & ~SHORT_INDEX_BITS) == CONTEXT) {
        record->context = payload & INT32_MAX;
    }
}

size_t hwc_spe_decode(const uint8_t *bytes, size_t size, struct hwc_spe_record *records,
                      size_t room)
{
    struct hwc_spe_record record = BLANK;
    size_t count = 0;
    for (size_t at = 0; at < size;) {
        unsigned header = bytes[at++], high_index = 0;
        if ((header & ~SHORT_INDEX_BITS) == PREFIX && at < size) {
            high_index = header & SHORT_INDEX_BITS;
            header = bytes[at++];
        }
        if (header >= FIRST_WITH_PAYLOAD) {
            size_t length = 1 << ((header & LENGTH_BITS) >> 4);
            uint64_t payload = 0;
            if (length > size - at)
                break;
            memcpy(&payload, bytes + at, length);
            at += length;
            take_packet(&record, header, high_index, payload);
        }
        if (header == END || header == TIMESTAMP) {
            if (record.ip) {
                if (count < room)
                    records[count] = record;
                count++;
            }
            record = BLANK;
        }
    }
    return count;
}
