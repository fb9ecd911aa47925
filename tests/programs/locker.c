/* locker MIB: locks its memory, with that much more of it, and then allocates in new places. Prints
 * whether each step worked, and whether its own memory was then locked. */
#include <errno.h>
#include <hwcount.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static _Alignas(65536) char early[65536];

static int is_locked(char *page) { return madvise(page, 4096, MADV_DONTNEED) && errno == EINVAL; }

static char *mapped(size_t size) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(int argc, char **argv) {
    hwcount_begin("all");
    free(malloc(10));
    mapped(atol(argv[1]) << 20);
    int error = mlockall(MCL_CURRENT | MCL_FUTURE) ? errno : 0;
    volatile char *block = malloc(1 << 20);
    char *late = mapped(2 << 20);
    if (block)
        block[0] = 1;
    hwcount_end("all");
    printf("error %d, block %d, mapping %d\n", error, block != NULL, late != MAP_FAILED);
    printf("locked %d %d\n", is_locked(early), is_locked(late));
}
