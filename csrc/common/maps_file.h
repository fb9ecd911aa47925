/* Reading /proc/self/maps from inside a program. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "map_line.h"

/* From opening to closing, errno is not the program's. */
struct maps_file {
    long file, at, size;
    int saved_errno;
    char buffer[8192];
};
struct mapping {
    uint64_t start, end;
    bool shared;
    char text[MAP_LINE_BYTES];
};

#pragma GCC visibility push(hidden)
bool maps_open(struct maps_file *maps);
bool maps_next(struct maps_file *maps, struct mapping *mapping);
void maps_close(struct maps_file *maps);

enum code_owner { PROGRAM_CODE, LIBRARY_CODE, HEAP_LIBRARY_CODE };
enum code_owner owner_of_code(const struct mapping *mapping);
#pragma GCC visibility pop
