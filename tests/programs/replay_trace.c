/* Feeds the model lines of "thread ip address size op", where op 0 frees and op 4 ends the thread.
 * An argument says how many of the model's calls to mmap succeed. Link with --wrap=mmap. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "callbacks.h"

static long mappings_left = INT32_MAX;
__typeof__(mmap) __real_mmap;

void *__wrap_mmap(void *start, size_t size, int rights, int flags, int file, off_t offset) {
    bool refused = size > 4096 && mappings_left-- <= 0;
    return refused ? MAP_FAILED : __real_mmap(start, size, rights, flags, file, offset);
}

int main(int argc, char **argv) {
    static struct thread *threads[256];
    uint64_t number, ip, address, size, op;
    if (argc > 1)
        mappings_left = atol(argv[1]);
    if (!model_start())
        return 0;
    while (scanf("%" SCNu64 "%" SCNu64 "%" SCNu64 "%" SCNu64 "%" SCNu64, &number, &ip, &address, &size, &op) == 5) {
        threads[number] = threads[number] ?: begin_with_callbacks(0);
        if (!threads[number])
            continue;
        this_thread = threads[number];
        if (op == 4) {
            thread_end(this_thread);
            threads[number] = NULL;
        } else if (!op) {
            model_message(this_thread, HEAP_FREED, address, size);
        } else if (size <= 32 && !(size & (size - 1))) {
            access_quickly(ip, address, size, op);
        } else {
            access_slowly(ip, address, size, op);
        }
    }
    return 0;
}
