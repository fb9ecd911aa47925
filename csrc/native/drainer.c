/* Moving records from rings to a file. It needs nothing from Python, whose lock the program being
 * measured may hold for minutes. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "../common/compiler.h"
#include "drainer.h"
#include "own_signals.h"
#include "record_reader.h"
#include "stack_changes.h"

enum { ROUND_MILLISECONDS = 20 };

/* A ring with less room than a sample takes may have turned one away. rings.py keeps a copy of the
 * stack to half of this. */
static size_t max_sample_bytes(const struct hwc_ring *ring)
{
    return MAX(1024, ring->data_size / 32);
}

struct buffers {
    char *taken;     /* from one ring */
    char *shortened; /* the records of all the rings */
    struct hwc_known_stacks *known;
};

/* After a failure, such as a full disk, the rest is dropped and the start stays usable. */
static void spool(struct hwc_drainer *drainer, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !drainer->failure;) {
        ssize_t written =
            TEMP_FAILURE_RETRY(write(drainer->spool, (const char *)bytes + done, size - done));
        if (written < 0)
            drainer->failure = errno;
        else
            done += written;
    }
}

/* Moves all that the ring's area holds to `out`, and returns its length. The load acquires, since
 * the bytes are written before the head moves. The store releases, since they must be copied before
 * their room is used again. */
static size_t take(struct hwc_drainer *drainer, const char *area, size_t size, __u64 *head_place,
                   __u64 *tail_place, char *out)
{
    uint64_t head = LOAD_ACQUIRE(*head_place);
    size_t length = head - *tail_place, start = *tail_place % size;
    if (length > size) { /* the program has written over the signal source's ring */
        drainer->uncounted_losses++;
        length = 0;
    }
    size_t before_wrap = MIN(length, size - start);
    memcpy(out, area + start, before_wrap);
    memcpy(out + before_wrap, area, length - before_wrap);
    STORE_RELEASE(*tail_place, head);
    return length;
}

/* Spools the AUX area as the record that perf would write, so that one reader serves both. */
static void move_aux(struct hwc_drainer *drainer, const struct hwc_ring *ring, char *buffer)
{
    struct perf_event_mmap_page *control = ring->mapping;
    size_t length =
        take(drainer, ring->aux, ring->aux_size, &control->aux_head, &control->aux_tail, buffer);
    if (!length)
        return;
    struct hwc_auxtrace_record record = {.type = HWC_RECORD_AUXTRACE,
                                         .size = sizeof record,
                                         .data_size = (length + 7) / 8 * 8,
                                         .index = ring->cpu,
                                         .tid = -1,
                                         .cpu = ring->cpu};
    memset(buffer + length, 0, record.data_size - length);
    spool(drainer, &record, sizeof record);
    spool(drainer, buffer, record.data_size);
}

static bool reports_truncation(const char *records, size_t size)
{
    struct perf_event_header header;
    struct {
        uint64_t offset, size, flags;
    } aux;
    for (size_t at = 0, length; (length = read_header(records, size, at, &header)); at += length)
        if (header.type == PERF_RECORD_AUX && length >= sizeof header + sizeof aux) {
            memcpy(&aux, records + at + sizeof header, sizeof aux);
            if (aux.flags & PERF_AUX_FLAG_TRUNCATED)
                return true;
        }
    return false;
}

/* The kernel writes its record a moment before it disables the event, and it may have filled the
 * area since we emptied it. So the next round enables the events once more. */
static void restart_after_truncation(struct hwc_ring *ring, const char *records, size_t size)
{
    if (reports_truncation(records, size))
        ring->restarts_due = 2;
    if (!ring->restarts_due)
        return;
    ring->restarts_due--;
    for (size_t index = 0; index < ring->aux_event_count; index++)
        ioctl(ring->aux_events[index], PERF_EVENT_IOC_ENABLE, 0);
}

/* Most of a sample is unfilled room for its stack, and copying that would push the program's data
 * out of the cache. So records are read where they lie, unless they wrap round. Those of the signal
 * source are not, since the program could change them meanwhile. */
static size_t move_records(struct hwc_drainer *drainer, struct hwc_ring *ring,
                           const struct buffers *buffers, char *out)
{
    struct perf_event_mmap_page *control = ring->mapping;
    const char *area = (char *)ring->mapping + getpagesize();
    uint64_t head = LOAD_ACQUIRE(control->data_head);
    size_t length = head - control->data_tail, start = control->data_tail % ring->data_size;
    bool stays = ring->event >= 0 && start + length <= ring->data_size;
    const char *records = stays ? area + start : buffers->taken;
    if (!stays)
        length = take(drainer, area, ring->data_size, &control->data_head, &control->data_tail,
                      buffers->taken);
    if (length)
        ring->was_full = length + max_sample_bytes(ring) > ring->data_size;
    size_t moved = hwc_shorten_stacks(buffers->known, drainer->format, records, length, out);
    if (stays)
        STORE_RELEASE(control->data_tail, head);
    if (ring->aux)
        restart_after_truncation(ring, out, moved);
    return moved;
}

static void run_round(struct hwc_drainer *drainer, const struct buffers *buffers)
{
    size_t used = 0;
    for (struct hwc_ring *ring = drainer->rings; ring < drainer->rings + drainer->ring_count;
         ring++) {
        if (ring->aux)
            move_aux(drainer, ring, buffers->taken);
        used += move_records(drainer, ring, buffers, buffers->shortened + used);
    }
    spool(drainer, buffers->shortened, used);
    const char *copies;
    size_t size;
    int error = hwc_inspect(drainer->inspector, buffers->shortened, used, &copies, &size);
    spool(drainer, copies, size);
    if (!drainer->failure)
        drainer->failure = -error;
}

void hwc_drainer_run(struct hwc_drainer *drainer)
{
    size_t room = 0, count = drainer->ring_count;
    struct pollfd waits[count + 1];
    for (size_t index = 0; index < count; index++) {
        room += drainer->rings[index].data_size + drainer->rings[index].aux_size;
        waits[index] = (struct pollfd){drainer->rings[index].event, POLLIN, 0};
    }
    waits[count] = (struct pollfd){drainer->stop, POLLIN, 0};
    struct buffers buffers = {malloc(room), malloc(2 * room), calloc(1, sizeof *buffers.known)};
    bool has_buffers = buffers.taken && buffers.shortened && buffers.known;
    drainer->failure = has_buffers ? 0 : ENOMEM;
    STORE_RELEASE(drainer->running, 1);
    while (has_buffers && !waits[count].revents) {
        poll(waits, count + 1, ROUND_MILLISECONDS);
        /* An event whose thread has ended would wake us for ever. */
        for (size_t index = 0; index < count; index++)
            if (waits[index].revents & POLLHUP)
                waits[index].fd = -1;
        if (drainer->follows_threads)
            hwc_signals_follow();
        run_round(drainer, &buffers);
    }
    /* The kernel reports a loss only ahead of the ring's next record, and none has come. The signal
     * source's ring, which has no event, keeps its own count. */
    for (size_t index = 0; index < count; index++)
        if (drainer->rings[index].was_full && drainer->rings[index].event >= 0)
            drainer->uncounted_losses++;
    free(buffers.taken);
    free(buffers.shortened);
    free(buffers.known);
}
