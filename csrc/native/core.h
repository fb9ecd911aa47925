/* The C core. cffi reads this file as it stands, less its preprocessor lines.
 * Functions that can fail return a negative errno. A handle belongs to one thread at a time. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Events. `attr` is a struct perf_event_attr. Returns a close-on-exec descriptor. */
int hwc_event_open(const void *attr, int pid, int cpu, int group);

/* A vendor's name for an event, as type, config, config1 and config2. ELIBACC: no libpfm4. */
int hwc_libpfm_encode(const char *name, uint64_t code[4]);

/* Counters of the calling thread, which alone may read them. `attrs` holds `count` attrs of
 * HWC_ATTR_SIZE bytes. `group_sizes` is a group's size at its leader, and 0 at the others. An attr
 * of HWC_TYPE_ACCOUNT names a software event to be taken from getrusage, in a group of its kind. */
enum { HWC_ATTR_SIZE = 96, HWC_LARGEST_GROUP = 32, HWC_TYPE_ACCOUNT = 0x7fffffff };
struct hwc_counters;
int hwc_counters_open(struct hwc_counters **out, const char *attrs, const uint32_t *group_sizes,
                      size_t count);
void hwc_counters_close(struct hwc_counters *counters);
/* A reading is the monotonic clock, then each counter's count, time enabled and time running.
 * ECHILD: they were opened before a fork, and are the parent's. */
int hwc_counters_read(struct hwc_counters *counters, uint64_t *reading);
/* How many reads of a group have needed a system call. */
uint64_t hwc_counters_system_reads(const struct hwc_counters *counters);
uint64_t hwc_reference_ticks(void);

/* One thread's totals for one region. When a region is inside itself, the outermost visit counts.
 * A visit that is never left costs only itself. */
struct hwc_region {
    struct hwc_counters *counters;
    uint64_t calls;
    uint64_t *total;  /* a reading; the caller's */
    uint64_t *visits; /* for each that is under way, the total at its start less the reading then */
    size_t depth, room;
    uint64_t changes; /* odd while `calls` and `total` are being updated */
};
int hwc_region_enter(struct hwc_region *region);
int hwc_region_leave(struct hwc_region *region);
/* Forgets the visits that are under way. */
/* Copies the total, and returns the calls that it holds. Any thread may call it. */
uint64_t hwc_region_read(const struct hwc_region *region, uint64_t *total, size_t words);
void hwc_region_close(struct hwc_region *region);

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

/* The ring buffer of one event, with an AUX area if aux_size is not 0. The descriptor stays the
 * caller's. Unmap it even if mapping fails. */
struct hwc_ring {
    int event, cpu;
    size_t data_size, aux_size;
    void *mapping, *aux;
    int was_full; /* when the pump last found anything in it */
    /* The kernel disables these when the AUX area fills, and the pump enables them again. */
    const int *aux_events;
    size_t aux_event_count;
    int restarts_due;
};
int hwc_ring_map(struct hwc_ring *ring);
void hwc_ring_unmap(struct hwc_ring *ring);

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

/* Contention. Touches are sorted by line, then time. */
struct hwc_touch {
    int64_t time;
    int64_t spell_start, spell_end; /* while its thread keeps reading, or writing, this line */
    int32_t line, thread, sample;
    uint8_t first, last, writes; /* first and last are bytes of the line */
};
/* When threads were on a CPU. Those of thread t are first[t] to first[t + 1] - 1, by time. */
struct hwc_stints {
    const int64_t *first, *start, *end;
};
/* What the samples round a touch say of it. Another thread's touch counts only if one of the two
 * writes, and that thread is on a CPU at this one's moment. */
struct hwc_evidence {
    float span;          /* nanoseconds from the first sample looked at to the last */
    uint8_t rivals;      /* those whose spell spans that moment */
    uint8_t overlapping; /* those that share a byte with it */
    uint8_t repeats;     /* other samples of its own thread on these bytes */
    uint8_t near_rivals[2], near_overlapping[2]; /* the same, within each of `nearness` */
};
/* Looks `reach` touches each way, 127 at most. */
void hwc_weigh_touches(const struct hwc_touch *touches, size_t count, size_t reach,
                       const int64_t nearness[2], const struct hwc_stints *stints,
                       struct hwc_evidence *evidence);

/* The file in which a command's processes keep their regions: this header, the packed attrs, and
 * from `blocks_at` blocks of one size, each starting with its kind. Pointers in a block mean
 * something only to the process that took it. */
enum { HWC_MOST_REGION_COUNTERS = 256, HWC_LONGEST_REGION_NAME = 127 };
enum { HWC_BLOCK_PRIVATE, HWC_BLOCK_ENTRY, HWC_BLOCK_VISITS };
struct hwc_region_log {
    uint64_t blocks_at, block_size, room, taken; /* `taken` passes `room` once it is full */
    int32_t keeps_visits;                        /* their times, in place of counts */
    int32_t failure;                             /* an errno of some thread's counters */
    int32_t out_of_reach;                        /* a process could not map more of the file */
    int32_t other_namespace;                     /* some ids are of another PID namespace */
    int32_t static_program;                      /* its threads are not those of our C library */
    uint32_t counter_count, group_sizes[HWC_MOST_REGION_COUNTERS];
    char attrs[];
};
struct hwc_region_visits {
    uint32_t kind, count;
    uint64_t entry;      /* its block's number */
    uint64_t times[][2]; /* an end of 0: still under way */
};
/* One region in one thread. */
struct hwc_region_entry {
    uint32_t kind;
    int32_t pid, tid;
    uint32_t depth, stray_ends, block_number;
    char name[128], thread[16];
    struct hwc_region_entry *next;
    struct hwc_region_visits *visits;
    struct hwc_region region;
    uint64_t total[];
};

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
