/* An allocator that has only malloc, free, calloc and realloc. Nothing lies before its first block. */
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 65536 };

void *malloc(size_t size) {
    char *start = mmap(NULL, size + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start + PAGE, size + PAGE, PROT_READ | PROT_WRITE);
    return start + PAGE;
}

void free(void *block) {}

void *calloc(size_t count, size_t size) { return malloc(count * size); }

void *realloc(void *block, size_t size) {
    void *larger = malloc(size);
    return block ? memcpy(larger, block, size < PAGE ? size : PAGE) : larger;
}
