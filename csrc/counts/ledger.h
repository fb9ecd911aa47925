/* Where the counting model keeps its results. For a command this is memory shared with hwcount, so
 * that they outlive a crash. The header is followed by an array of each kind of record. */
#pragma once
#include <stdint.h>

#include "../common/map_line.h"
#include "kinds.h"

enum ledger_table {
    TABLE_THREADS,
    /* These are kept only if `keeps_places` is set. */
    TABLE_MAPPINGS,
    TABLE_INSTRUCTIONS,
    TABLE_EVENTS,
    TABLE_COUNT
};

struct ledger_array {
    uint64_t offset, room; /* hwcount writes these */
    uint64_t taken;        /* it passes `room` once the array is full */
};

struct ledger {
    struct model_settings settings;
    uint32_t keeps_places;
    uint32_t escapes;        /* execs that the feed could not follow */
    uint32_t memory_refused; /* some process stopped counting for want of memory */
    /* The processes that have begun, less those that have stored all their counts. The others were
     * killed, or are still running. */
    int32_t unfinished;
    struct ledger_array arrays[TABLE_COUNT];
};

enum { NO_RECORD = -1 };

/* A thread gets a new record at each exec. */
struct counted_thread {
    int32_t pid, tid;
    int32_t parent; /* the record of the thread that started it, or NO_RECORD */
    uint32_t has_ended;
    uint64_t counts[COUNT_KINDS];
    uint64_t gap[4]; /* keeps the counts of two threads off one line */
};

/* The line of /proc/self/maps for some code. */
struct counted_mapping {
    char text[MAP_LINE_BYTES];
};

/* One instruction may have many records of these two kinds, which are to be added up. */
struct counted_instruction {
    uint64_t ip, runs;
    int32_t mapping; /* or NO_RECORD */
    struct mix mix;
};

struct counted_events {
    uint64_t ip;
    int32_t mapping;
    uint64_t counts[OTHER_KINDS]; /* from the first kind that is not of the mix */
};
