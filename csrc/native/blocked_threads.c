#define _GNU_SOURCE
#include "blocked_threads.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "../common/compiler.h"
#include "../common/remote_heap.h"
#include "clock.h"
#include "remote_process.h"

enum { LOOKS_PER_ROUND = 16, FINDS_PER_SKIPPED_ROUND = 1000, MAX_LINE_BYTES = 256 };
enum sighting { GONE, RUNNING, BLOCKED };

void blocked_threads_add(struct blocked_threads *threads, struct candidate candidate)
{
    threads->candidates[candidate.tid % THREAD_SLOTS] = candidate;
}

struct allowance blocked_threads_allowance(const struct blocked_threads *threads, uint64_t round)
{
    bool is_skipped = round % (1 + threads->found / FINDS_PER_SKIPPED_ROUND);
    return (struct allowance){THREAD_SLOTS, is_skipped ? 0 : LOOKS_PER_ROUND};
}

/* Returns how much could be read. The stack may end at any page. */
static size_t copy_stack(uint32_t tid, struct hwc_blocked_record *record)
{
    size_t in_page = MIN(MIN_PAGE_BYTES - record->sp % MIN_PAGE_BYTES, sizeof record->stack);
    if (remote_read(tid, record->sp, record->stack, sizeof record->stack))
        return sizeof record->stack;
    return remote_read(tid, record->sp, record->stack, in_page) ? in_page / 8 * 8 : 0;
}

/* The line has a system call's number and its six arguments, then the stack pointer and the program
 * counter. It is "running", or lacks the arguments, for a thread that is in no call. */
static enum sighting look_at(uint32_t tid, struct hwc_blocked_record *record, size_t *stack_size)
{
    char line[MAX_LINE_BYTES], again[MAX_LINE_BYTES];
    long call;
    uint64_t first_argument;
    if (!remote_line(tid, "syscall", line, sizeof line))
        return GONE;
    record->seen_at = nanoseconds(CLOCK_MONOTONIC);
    if (sscanf(line, "%ld %" SCNx64 " %*s %*s %*s %*s %*s %" SCNx64 " %" SCNx64, &call,
               &first_argument, &record->sp, &record->pc) != 4)
        return RUNNING;
    record->futex = call == SYS_futex ? first_argument : 0;
    *stack_size = copy_stack(tid, record);
    bool has_stayed = remote_line(tid, "syscall", again, sizeof again) && !strcmp(line, again);
    return has_stayed ? BLOCKED : RUNNING;
}

size_t blocked_threads_next(struct blocked_threads *threads, struct allowance *round,
                            struct hwc_blocked_record *record)
{
    while (round->slots-- > 0 && round->looks > 0) {
        struct candidate *slot = &threads->candidates[threads->next++ % THREAD_SLOTS];
        struct candidate candidate = *slot;
        if (!candidate.tid)
            continue;
        round->looks--;
        size_t stack_size = 0;
        enum sighting sighting = look_at(candidate.tid, record, &stack_size);
        if (sighting != RUNNING || !candidate.until_found)
            slot->tid = 0;
        if (sighting == BLOCKED) {
            threads->found++;
            record->header =
                (struct hwc_copy_header){.type = HWC_RECORD_BLOCKED, .pid = candidate.pid};
            record->tid = candidate.tid;
            return offsetof(struct hwc_blocked_record, stack) + stack_size;
        }
    }
    return 0;
}
