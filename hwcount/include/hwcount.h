/* Named regions for C and C++. `hwcount flags` prints what to build with.
 *
 *     hwcount_begin("solve");
 *     solve();
 *     hwcount_end("solve");
 *
 * Any thread may call these, and regions may nest or overlap. A program that hwcount did not start
 * does nothing here, and needs no part of hwcount to run. */
#ifndef HWCOUNT_H
#define HWCOUNT_H

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

typedef void hwcount_marker_(const char *name, size_t length, int begins);

static __inline__ void hwcount_ignore_(const char *name, size_t length, int begins)
{
    (void)name, (void)length, (void)begins;
}

static __inline__ hwcount_marker_ *hwcount_find_(void)
{
    const char *path = getauxval(AT_SECURE) ? NULL : getenv("HWCOUNT_REGIONS_LIBRARY");
    hwcount_marker_ *marker = hwcount_ignore_;
    /* Where it is preloaded, looking there first keeps dlopen from moving the program's heap. */
    void *found = path ? dlsym(NULL, "hwcount_mark") : NULL;
    void *library = path && !found ? dlopen(path, RTLD_NOW) : NULL;
    if (library)
        found = dlsym(library, "hwcount_mark");
    if (found)
        memcpy(&marker, &found, sizeof marker);
    return marker;
}

static __inline__ void hwcount_call_(const char *name, int begins)
{
    static hwcount_marker_ *known;
    hwcount_marker_ *marker = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
    if (!marker) {
        int saved = errno;
        __atomic_store_n(&known, marker = hwcount_find_(), __ATOMIC_RELEASE);
        errno = saved;
    }
    marker(name, name ? strlen(name) : 0, begins);
}

static __inline__ void hwcount_begin(const char *name) { hwcount_call_(name, 1); }
static __inline__ void hwcount_end(const char *name) { hwcount_call_(name, 0); }

#endif
