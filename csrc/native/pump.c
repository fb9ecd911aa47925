/* Moving records from rings to a file. It needs nothing from Python, whose lock the program being
 * measured may hold for minutes. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "records.h"

/* A ring with less room than a sample takes may have turned one away. */
enum { ROUND_MILLISECONDS = 20, MAX_SAMPLE = 1024 };

/* After a failure, such as a full disk, the rest is dropped and the start stays usable. */
static void spool(struct hwc_pump *pump, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !pump->failure;) {
        ssize_t written =
            TEMP_FAILURE_RETRY(write(pump->spool, (const char *)bytes + done, size - done));
        if (written < 0)
            pump->failure = errno;
        else
            done += written;
    }
}

/* Acquire: the bytes are written before the head moves. Release: we have copied them before their
 * room may be used again. */
static size_t take(struct hwc_pump *pump, const char *area, size_t size, __u64 *head_place,
                   __u64 *tail_place, char *out)
{
    uint64_t head = __atomic_load_n(head_place, __ATOMIC_ACQUIRE);
    size_t length = head - *tail_place, start = *tail_place % size;
    if (length > size) { /* the program has written over the signal source's ring */
        pump->untold_losses++;
        length = 0;
    }
    size_t before_wrap = length < size - start ? length : size - start;
    memcpy(out, area + start, before_wrap);
    memcpy(out + before_wrap, area, length - before_wrap);
    __atomic_store_n(tail_place, head, __ATOMIC_RELEASE);
    return length;
}

/* As the record that perf would write, so that one reader serves both. */
static void move_aux(struct hwc_pump *pump, const struct hwc_ring *ring, char *buffer)
{
    struct perf_event_mmap_page *control = ring->mapping;
    size_t length =
        take(pump, ring->aux, ring->aux_size, &control->aux_head, &control->aux_tail, buffer);
    struct {
        struct perf_event_header header;
        uint64_t size, offset, reference;
        int32_t index, tid, cpu, unused;
    } lead = {{HWC_RECORD_AUXTRACE, 0, sizeof lead},
              (length + 7) / 8 * 8,
              0,
              0,
              ring->cpu,
              -1,
              ring->cpu,
              0};
    memset(buffer + length, 0, lead.size - length);
    if (length) {
        spool(pump, &lead, sizeof lead);
        spool(pump, buffer, lead.size);
    }
}

static bool tells_of_truncation(const char *records, size_t size)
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
    if (tells_of_truncation(records, size))
        ring->restarts_due = 2;
    if (!ring->restarts_due)
        return;
    ring->restarts_due--;
    for (size_t index = 0; index < ring->aux_event_count; index++)
        ioctl(ring->aux_events[index], PERF_EVENT_IOC_ENABLE, 0);
}

static void run_round(struct hwc_pump *pump, char *buffer)
{
    size_t used = 0;
    for (struct hwc_ring *ring = pump->rings; ring < pump->rings + pump->ring_count; ring++) {
        struct perf_event_mmap_page *control = ring->mapping;
        if (ring->aux)
            move_aux(pump, ring, buffer + used);
        size_t length = take(pump, (char *)ring->mapping + getpagesize(), ring->data_size,
                             &control->data_head, &control->data_tail, buffer + used);
        if (length)
            ring->was_full = length + MAX_SAMPLE > ring->data_size;
        if (ring->aux)
            restart_after_truncation(ring, buffer + used, length);
        used += length;
    }
    spool(pump, buffer, used);
    const char *copies;
    size_t size;
    int error = hwc_inspect(pump->inspector, buffer, used, &copies, &size);
    spool(pump, copies, size);
    if (!pump->failure)
        pump->failure = -error;
}

void hwc_pump_run(struct hwc_pump *pump)
{
    size_t room = 0, count = pump->ring_count;
    struct pollfd waits[count + 1];
    for (size_t index = 0; index < count; index++) {
        room += pump->rings[index].data_size + pump->rings[index].aux_size;
        waits[index] = (struct pollfd){pump->rings[index].event, POLLIN, 0};
    }
    waits[count] = (struct pollfd){pump->stop, POLLIN, 0};
    char *buffer = malloc(room);
    pump->failure = buffer ? 0 : ENOMEM;
    __atomic_store_n(&pump->running, 1, __ATOMIC_RELEASE);
    while (buffer && !waits[count].revents) {
        poll(waits, count + 1, ROUND_MILLISECONDS);
        /* An event whose thread has ended would wake us for ever. */
        for (size_t index = 0; index < count; index++)
            if (waits[index].revents & POLLHUP)
                waits[index].fd = -1;
        if (pump->follows_threads)
            hwc_signals_follow();
        run_round(pump, buffer);
    }
    /* The kernel tells of a loss only ahead of the ring's next record, and none has come. */
    for (size_t index = 0; index < count; index++)
        pump->untold_losses += pump->rings[index].was_full && pump->rings[index].event >= 0;
    free(buffer);
}
