/* The C core. cffi reads this file as it stands, less its preprocessor lines.
 * Functions that can fail return a negative errno. A handle belongs to one thread at a time. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "event.h"

/* A child that waits, before exec, until hwc_child_release. It exits if its parent dies first.
 * `streams` is NULL, or three descriptors above 2 to be its standard ones. */
struct hwc_child {
    int pid, channel;
};
int hwc_child_start(struct hwc_child *child, const char *path, char *const *argv,
                    char *const *environment, const int *streams, int ignores_sigchld);
/* Returns 0 once exec has succeeded, or exec's error. Closes the channel. */
int hwc_child_release(struct hwc_child *child);

/* Why hwcount's libraries do not go into a program. With the last two they do, but cannot open
 * hwcount's memory files. */
enum {
    HWC_NO_OBSTACLE,
    HWC_NOT_A_PROGRAM,
    HWC_UNKNOWN_KIND,
    HWC_STATIC,
    HWC_OTHER_LIBC,
    HWC_SANITIZER,
    HWC_MEMORY_LIMIT,
    HWC_CLEARED_ENVIRONMENT,
    HWC_HIDDEN_LIBRARIES,
    HWC_HIDDEN_FILES,
    HWC_PID_NAMESPACE,
    HWC_OBSTACLES
};
/* Of a script, it is the interpreter that is described. */
struct hwc_program {
    int obstacle, uses_cxx, sanitized;
    int instrumented;                  /* built with `hwcount cc` */
    uint64_t names_offset, names_size; /* where the file has the names of its dynamic symbols */
};
void hwc_program_read(const char *path, const char *users_preload, struct hwc_program *program);
/* Writes the libraries for LD_PRELOAD, in hwc_preload_room bytes at most, and returns their end. */
char *hwc_preload_list(const struct hwc_program *program, const char *folder, int with_signals,
                       char *out);
size_t hwc_preload_room(const char *folder);

/* The file in which a command's processes tell of programs that met an obstacle. */
struct hwc_missed_programs {
    uint32_t count;
    char first[60];
};
struct hwc_launch_log {
    uint64_t pid_namespace; /* the inode of hwcount's */
    struct hwc_missed_programs missed[HWC_OBSTACLES];
};

/* How many PID namespaces lie between this process's and that of /proc. It is nearly always 0. */
int hwc_proc_depth(void);
/* The id under which /proc has this process or thread. */
int hwc_proc_id(int id);

/* ptrace, for the requests that take no address. */
int hwc_trace(int request, int tid, long data);

/* Returns its descriptor. A sealed one keeps its size. */
int hwc_memory_file(uint64_t size, int sealed);

/* Loads and stores a byte at each stride of `zeros`, and evicts each line first. Returns the number
 * of loads. */
enum { HWC_KNOWN_MISS_STRIDE = 1024 };
uint64_t hwc_known_misses(char *zeros, size_t size, size_t rounds);

/* The signal source's ring is a plain file. Between start and stop it takes samples of this
 * process's threads, but one; `follow` finds new ones. EBUSY: another ring does. EADDRINUSE: the
 * signal has another handler. ESRCH: /proc is that of another PID namespace. */
enum { HWC_SIGNAL_RING_BYTES = 4194304 };
int hwc_signals_start(struct hwc_ring *ring, int unsampled);
void hwc_signals_follow(void);
void hwc_signals_stop(struct hwc_ring *ring);
uint64_t hwc_signals_lost(const struct hwc_ring *ring);
/* Why some threads were not sampled, as a set of these. */
enum {
    HWC_THREAD_HAS_NO_TIMER = 1,
    HWC_THREAD_BLOCKS_SIGNAL = 2,
    HWC_THREAD_IN_NAMESPACE = 4,
    HWC_THREAD_IS_TRACED = 8
};
unsigned hwc_signals_missed(const struct hwc_ring *ring);

/* Records. The format is that of the events that wrote them. */
struct hwc_event_format {
    uint64_t sample_type, read_format, branch_type, period, register_count;
};
struct hwc_event_id {
    uint64_t id, event; /* `event` is an index in the format's events */
};
struct hwc_format {
    const struct hwc_event_format *events;
    const struct hwc_event_id *ids; /* sorted */
    size_t event_count, id_count;
    int has_trailers; /* sample_id_all */
};
/* Offsets count bytes from the start of the buffer. `registers` is 0 when there are none, and `cpu`
 * all ones when it is unknown. */
struct hwc_sample {
    uint64_t time, ip, registers, stack, address, data_source, period;
    uint32_t stack_size, pid, tid, cpu, latency;
    uint16_t event, misc;
};
struct hwc_switch {
    uint64_t time;
    uint32_t pid, tid, cpu, running;
};
struct hwc_other {
    uint64_t time, offset;
    uint32_t type;
    uint16_t misc, size;
};
/* All are counted, and as many stored as there is room for. */
struct hwc_records {
    struct hwc_sample *samples;
    struct hwc_switch *switches;
    struct hwc_other *others;
    size_t sample_room, switch_room, other_room;
    size_t sample_count, switch_count, other_count, malformed_count;
};
enum { HWC_RECORD_AUXTRACE = 71 };
/* Returns the length of the whole records at the start of `buffer`. */
size_t hwc_records_parse(const struct hwc_format *format, const char *buffer, size_t size,
                         struct hwc_records *records);

/* One sampled operation of Arm SPE. The last three are -1 where it has no such packet;
 * `operation` is that of a load or a store. */
struct hwc_spe_record {
    uint64_t ticks, ip, address, events;
    int32_t latency, context, source, operation;
};
/* Returns how many there are, and stores as many as there is room for. */
size_t hwc_spe_decode(const uint8_t *bytes, size_t size, struct hwc_spe_record *records,
                      size_t room);

/* The inspector copies from live processes what their samples will need later: the code at each
 * address, and the heap blocks that the registers point into. It answers in records of its own.
 * With `reads_maps` it copies their mappings too. The format must outlive it. */
enum { HWC_RECORD_CODE = 0x4000, HWC_RECORD_BLOCK, HWC_RECORD_ORIGIN, HWC_RECORD_MAPS_LINE };
struct hwc_inspector;
struct hwc_inspector *hwc_inspector_create(const struct hwc_format *format, int reads_maps);
void hwc_inspector_destroy(struct hwc_inspector *inspector);
/* Its records stay at `out` until the next call. Fails only for want of memory. */
int hwc_inspect(struct hwc_inspector *inspector, const char *buffer, size_t size, const char **out,
                size_t *out_size);
/* Whether some process's memory could not be read for want of permission. */
int hwc_inspector_denied(const struct hwc_inspector *inspector);
/* How many pointers were not looked up, because their round had spent its reads. */
uint64_t hwc_inspector_skipped(const struct hwc_inspector *inspector);

/* The pump writes the rings' records, and the inspector's, to `spool`. It runs until `stop` can be
 * read, and then empties the rings once more. `failure` is the errno that ended its writing.
 * `untold_losses` counts losses of unknown size, which no record tells of. */
struct hwc_pump {
    struct hwc_ring *rings;
    size_t ring_count;
    struct hwc_inspector *inspector;
    int spool, stop, failure, follows_threads;
    int running, untold_losses;
};
void hwc_pump_run(struct hwc_pump *pump);

/* The struct activity of blocks in the exact model's arena; `out` has room for 64 for each. */
size_t hwc_leftover_activity(const void *blocks, size_t count, uint64_t line_size, void *out);

/* What CPUID says on Intel. The type is 0 if it does not say, or a negative errno if this process
 * may not run on that CPU. */
enum { HWC_E_CORE = 0x20, HWC_P_CORE = 0x40 };
int hwc_core_type(int cpu);
int hwc_is_hybrid(void);

/* Work whose counts or sharing are known. Those that return an int give 0 or a negative errno. */
enum {
    HWC_LOOP_MIX,
    HWC_LOOP_ADDITIONS,
    HWC_LOOP_COIN,
    HWC_LOOP_SCALARS,
    HWC_LOOP_VECTORS,
    HWC_LOOP_PAGES
};
int hwc_known_loop(int loop, uint64_t rounds);
/* A chain is a cycle of links, each starting with the address of the next. */
void *hwc_chase(void *link, uint64_t rounds);
void hwc_flush(char *memory, size_t size, size_t stride);
/* In each round one thread writes to every link, and then the other reads them. */
int hwc_hand_over(void *chain, uint64_t links, uint64_t rounds, int caller_writes, int other_cpu);
/* Two threads count in a tally each, for this much CPU time. It gives -EBUSY if that took so
 * long that they may not have run side by side. */
int hwc_known_sharing(int padded, int milliseconds, int first_cpu, int second_cpu);
