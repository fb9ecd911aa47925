/* The C allocation functions. Each passes its arguments unchanged to the next allocator in link
 * order and allocates nothing itself, so every block lands where it would have without us. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#include "track.h"

enum { OPERATOR_NEW_BYTES = 64 };

static void free_at_start(void *block);

static struct {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*valloc)(size_t);
    int (*posix_memalign)(void **, size_t, size_t);
} next = {.free = free_at_start};

static int has_address(const struct dl_phdr_info *library, uintptr_t address)
{
    for (int index = 0; index < library->dlpi_phnum; index++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[index];
        if (address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return 1;
    }
    return 0;
}

static int has_both(struct dl_phdr_info *library, size_t size, void *pair)
{
    (void)size;
    const uintptr_t *addresses = pair;
    return has_address(library, addresses[0]) && has_address(library, addresses[1]);
}

/* dladdr would read every symbol of the C library, and the exact source would count that. */
bool same_library(void *first, void *second)
{
    uintptr_t pair[] = {(uintptr_t)first, (uintptr_t)second};
    return dl_iterate_phdr(has_both, pair);
}

/* Other libraries' constructors allocate before ours runs, so first use does this too.
 * Before glibc 2.34 dlsym calls calloc, and copes when that fails. */
static int find_allocator(void)
{
    static int started;
    if (started)
        return 0;
    started = 1;
    int glibc = same_library(dlsym(RTLD_NEXT, "malloc"), dlsym(RTLD_NEXT, "gnu_get_libc_version"));
    start_tracking(glibc ? GLIBC_SHIFT : PACKED_SHIFT);
    find_model();
    FIND_NEXT(next, free);
    FIND_NEXT(next, calloc);
    FIND_NEXT(next, realloc);
    FIND_NEXT(next, aligned_alloc);
    FIND_NEXT(next, memalign);
    FIND_NEXT(next, valloc);
    FIND_NEXT(next, posix_memalign);
    FIND_NEXT(next, malloc);
    return 1;
}

__attribute__((constructor)) static void start(void) { find_allocator(); }

#define READY(name) (LIKELY(next.name) || find_allocator())

/* These two have frames, which the skipped calls are spared. */
NOINLINE static void *malloc_at_site(size_t size, uint32_t site)
{
    return enter_at_site(next.malloc(size), size, site);
}

/* malloc jumps here, so its caller is the program's. */
NOINLINE static void *malloc_and_track(size_t size)
{
    return READY(malloc) ? track(next.malloc(size), size, MALLOC_ALIGNMENT, UNKNOWN_SITE) : NULL;
}

EXPORT void *malloc(size_t size)
{
#ifdef WRAPS_NEW
    if ((uintptr_t)__builtin_return_address(0) - wrapped_new < OPERATOR_NEW_BYTES && next.malloc)
        return next.malloc(size);
#endif
    uint32_t site = site_by_shortcut(size, MALLOC_ALIGNMENT);
    if (site == SKIPPED_SITE)
        return next.malloc(size);
    return site == UNKNOWN_SITE ? malloc_and_track(size) : malloc_at_site(size, site);
}

static void free_at_start(void *block)
{
    if (block && find_allocator())
        next.free(block);
}

NOINLINE static void forget_and_free(void *block)
{
    forget_entered(block);
    next.free(block);
}

EXPORT void free(void *block)
{
    if (forget_quickly(block))
        next.free(block);
    else
        forget_and_free(block);
}

EXPORT void *calloc(size_t count, size_t size)
{
    if (!READY(calloc))
        return NULL;
    return look_up_and_track(next.calloc(count, size), count * size, MALLOC_ALIGNMENT);
}

EXPORT void *realloc(void *block, size_t size)
{
    if (!READY(realloc))
        return NULL;
    forget(block);
    return look_up_and_track(next.realloc(block, size), size, MALLOC_ALIGNMENT);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    if (!READY(aligned_alloc))
        return NULL;
    return look_up_and_track(next.aligned_alloc(alignment, size), size, alignment);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    if (!READY(memalign))
        return NULL;
    return look_up_and_track(next.memalign(alignment, size), size, alignment);
}

EXPORT void *valloc(size_t size)
{
    return READY(valloc) ? look_up_and_track(next.valloc(size), size, MIN_PAGE_BYTES) : NULL;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    int failure = READY(posix_memalign) ? next.posix_memalign(block, alignment, size) : ENOMEM;
    if (!failure)
        look_up_and_track(*block, size, alignment);
    return failure;
}
