#pragma once

/* The room for a line of /proc/self/maps. A longer one is cut short. */
enum { MAP_LINE_BYTES = 504 };
