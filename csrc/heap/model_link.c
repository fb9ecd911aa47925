/* Telling the exact model, if there is one, about the heap. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "track.h"

/* A program that was built with `hwcount cc` has it. */
__attribute__((weak)) EXPORT void hwcount_heap_message(enum heap_message, uint64_t, uint64_t);

int tells_model;

void tell_model(enum heap_message message, const void *address, size_t size)
{
    if (hwcount_heap_message)
        hwcount_heap_message(message, (uintptr_t)address, size);
    else
        syscall(SYS_getpid, HEAP_MAGIC, (long)message, address, size);
}

void find_model(void)
{
    tells_model = hwcount_heap_message || getenv(EMULATED_VARIABLE);
    if (tells_model)
        tell_model(HEAP_TABLE_IS_AT, &table, 0);
}
