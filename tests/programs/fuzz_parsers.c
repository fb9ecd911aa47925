/* A libFuzzer target for the record and SPE parsers and the unwinder. The first bytes choose the
 * events' layouts. */
#include <stdlib.h>
#include <string.h>

#include "records.h"
#include "spe.h"
#include "stack_changes.h"
#include "unwinder.h"

/* Each address gets whichever rule its own bits spell. */
static void unwind(const char *data, size_t size, const struct hwc_sample *samples, size_t count) {
    static struct hwc_unwinder *unwinder;
    struct hwc_first_frame frames[4];
    int32_t nodes[4];
    if (!unwinder)
        unwinder = hwc_unwinder_create();
    for (size_t index = 0; index < count; index++)
        frames[index] = (struct hwc_first_frame){4096, samples[index].address, 1, 0};
    struct hwc_unwinding work = {data, size, count, samples, frames, nodes};
    while (!hwc_unwind(unwinder, &work) && work.done < count) {
        uint64_t ip = work.wanted.ip;
        struct hwc_code_rule rule = {ip, 0, INT64_MAX, ip & 56, -(ip & 8), -(ip & 16), 0, 0, 1, ip % 5};
        hwc_unwinder_add_rule(unwinder, &rule);
    }
}

static void shorten(const struct hwc_format *format, const char *data, size_t size) {
    static struct hwc_known_stacks known;
    char *out = malloc(2 * size);
    hwc_shorten_stacks(&known, format, data, size, out);
    free(out);
}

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
    unwind((const char *)data, size, samples, records.sample_count < 4 ? records.sample_count : 4);
    shorten(&format, (const char *)data, size);
    struct hwc_spe_record decoded[4];
    hwc_spe_decode(data, size, decoded, 4);
    return 0;
}
