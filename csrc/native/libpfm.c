/* libpfm4 is optional, so it is found at run time and its one structure is declared here. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>

#include "libpfm.h"

enum { USER_LEVEL = 8, FOR_PERF_EVENTS = 1 };

struct request {
    struct perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

static int (*get_encoding)(const char *, int, int, struct request *);

static void load(void)
{
    void *library = dlopen("libpfm.so.4", RTLD_NOW);
    int (*initialize)(void) = library ? (int (*)(void))dlsym(library, "pfm_initialize") : NULL;
    if (initialize && !initialize())
        get_encoding = (__typeof__(get_encoding))dlsym(library, "pfm_get_os_event_encoding");
}

int hwc_libpfm_encode(const char *name, uint64_t code[4])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!get_encoding)
        return -ELIBACC;
    struct perf_event_attr attr = {.size = sizeof attr};
    struct request request = {.attr = &attr, .size = sizeof request};
    if (get_encoding(name, USER_LEVEL, FOR_PERF_EVENTS, &request))
        return -ENOENT;
    code[0] = attr.type;
    code[1] = attr.config;
    code[2] = attr.config1;
    code[3] = attr.config2;
    return 0;
}
