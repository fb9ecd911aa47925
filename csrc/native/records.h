/* Reading one record; shared by the parser and the inspector. */
#pragma once
#include <linux/perf_event.h>
#include <stdbool.h>

#include "core.h"

/* The length of the record at `offset`, with any data that follows it. 0 unless all of it is there.
 */
size_t read_header(const char *buffer, size_t size, size_t offset,
                   struct perf_event_header *header);

/* False if the record at `offset` is too short for its format, which has at least one event. */
bool read_sample(const struct hwc_format *format, const char *buffer, size_t offset,
                 const struct perf_event_header *header, struct hwc_sample *sample);
