/* Reading one record at a time, for the parser, the inspector and the drainer. */
#pragma once
#include <linux/perf_event.h>
#include <stdbool.h>

#include "records.h"

/* Returns the length of the record at `offset`, with any data that follows it. Returns 0 unless all
 * of it is there. */
size_t read_header(const char *buffer, size_t size, size_t offset,
                   struct perf_event_header *header);

/* Returns false if the record at `offset` is too short. The format has at least one event. */
bool read_sample(const struct hwc_format *format, const char *buffer, size_t offset,
                 const struct perf_event_header *header, struct hwc_sample *sample);

/* Sets the ids and the time, from a record of any of the kernel's types. */
bool read_task(const struct hwc_format *format, const char *buffer, size_t offset,
               const struct perf_event_header *header, struct hwc_sample *sample);

/* This machine's stack pointer, in perf's mask of registers. */
#ifdef __x86_64__
enum { STACK_POINTER_BIT = 7 };
#else
enum { STACK_POINTER_BIT = 31 };
#endif

/* Returns false if the sample lacks the register that has this bit in perf's mask. */
bool read_register(const struct hwc_format *format, const char *buffer,
                   const struct hwc_sample *sample, unsigned bit, uint64_t *value);
