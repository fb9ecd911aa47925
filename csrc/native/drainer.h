/* The drainer moves the rings' records to a file, and adds the inspector's. */
#pragma once
#include <stddef.h>

#include "event.h"
#include "inspector.h"

struct hwc_drainer {
    /* The caller sets these. */
    struct hwc_ring *rings;
    size_t ring_count;
    const struct hwc_format *format;
    struct hwc_inspector *inspector;
    int spool;           /* the descriptor that is written to */
    int stop;            /* a descriptor that becomes readable when it is time to stop */
    int follows_threads; /* whether each round calls hwc_signals_follow */

    /* The drainer sets these. */
    int running;
    int failure;          /* the errno that ended its writing */
    int uncounted_losses; /* losses of unknown size, which no record reports */
};

/* Runs until `stop` can be read, and then empties the rings once more. */
void hwc_drainer_run(struct hwc_drainer *drainer);
