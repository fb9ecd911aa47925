/* Splitting a stream of perf records into arrays of samples, context switches and the rest. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* The fields of an event's attr that decide the layout of its records. */
struct hwc_event_format {
    uint64_t sample_type, read_format, branch_type, period, register_mask;
};

struct hwc_event_id {
    uint64_t id;
    uint64_t event; /* an index in the format's events */
};

/* The events that wrote a stream. */
struct hwc_format {
    const struct hwc_event_format *events;
    const struct hwc_event_id *ids; /* sorted */
    size_t event_count, id_count;
    int has_trailers; /* sample_id_all */
};

/* `registers`, `stack` and `call_chain` are offsets in the buffer, or 0 if the sample has none. The
 * last is that of the chain's length. `cpu` is all ones if it is unknown. */
struct hwc_sample {
    uint64_t time, ip, registers, stack, call_chain, address, data_source, period;
    uint32_t stack_size, pid, tid, cpu, latency;
    uint16_t event, misc;
};

struct hwc_switch {
    int64_t time;
    int32_t pid, tid, cpu;
    int16_t running;   /* whether the thread came on to the CPU, rather than left it */
    int16_t preempted; /* whether it left although it could run on */
};

/* Where a record of any other type lies in the buffer. */
struct hwc_other {
    int64_t time, offset;
    uint32_t type;
    uint16_t misc, size;
};

/* All records are counted, and as many are stored as there is room for. */
struct hwc_records {
    struct hwc_sample *samples;
    struct hwc_switch *switches;
    struct hwc_other *others;
    size_t sample_room, switch_room, other_room;
    size_t sample_count, switch_count, other_count, malformed_count;
};

/* Returns the length of the whole records at the start of `buffer`. */
size_t hwc_records_parse(const struct hwc_format *format, const char *buffer, size_t size,
                         struct hwc_records *records);

/* The record that the perf tool puts ahead of `data_size` bytes from an AUX area. */
enum { HWC_RECORD_AUXTRACE = 71 };
struct hwc_auxtrace_record {
    uint32_t type;
    uint16_t misc, size; /* `size` leaves the data out */
    uint64_t data_size, offset, reference;
    int32_t index, tid, cpu, unused;
};
