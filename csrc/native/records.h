/* Reading one record; shared by the parser and the inspector. */
#pragma once
#include <linux/perf_event.h>
#include <stdbool.h>

#include "hwcount.h"

/* False unless a whole record starts at `offset`. */
bool read_header(const char *buffer, size_t size, size_t offset, struct perf_event_header *header);

/* False if the record at `offset`, of `size` bytes, is too short for its format. */
bool read_sample(const struct hwc_format *format, const char *buffer, size_t offset, size_t size,
                 struct hwc_sample *sample);
