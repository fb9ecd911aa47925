/* A libFuzzer target for the record and SPE parsers. The first bytes choose the events' layouts. */
#include <stdlib.h>
#include <string.h>

#include "records.h"
#include "spe.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct hwc_event_format events[2];
    if (size < sizeof events)
        return 0;
    memcpy(events, data, sizeof events);
    data += sizeof events, size -= sizeof events;
    struct hwc_event_id ids[] = {{1, 0}, {2, 1}};
    struct hwc_format format = {events, ids, 2, events[0].period % 3, events[1].period % 2};
    struct hwc_sample samples[4];
    struct hwc_switch switches[4];
    struct hwc_other others[4];
    struct hwc_records records = {samples, switches, others, 4, 4, 4, 0, 0, 0, 0};
    if (hwc_records_parse(&format, (const char *)data, size, &records) > size)
        abort();
    for (size_t index = 0; index < 4 && index < records.sample_count; index++)
        if (samples[index].stack + samples[index].stack_size > size)
            abort();
    struct hwc_spe_record decoded[4];
    hwc_spe_decode(data, size, decoded, 4);
    return 0;
}
