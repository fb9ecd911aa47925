/* Finding things in another process. remote_process.c also has the remote_read that
 * remote_heap.h asks for. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Opens its /proc/PID/maps. Returns NULL on failure. */
FILE *remote_maps_open(int pid);

/* Reads a thread's entry in /proc that has one line. Returns false on failure. */
bool remote_line(int tid, const char *entry, char *line, size_t room);

/* Returns the address of its struct heap_table, or 0. */
uint64_t remote_heap_locate(int pid);
