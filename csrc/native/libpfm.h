/* The vendors' own event names, through libpfm4. */
#pragma once
#include <stdint.h>

/* Stores the event's type, config, config1 and config2. It fails with ELIBACC if libpfm4 is not
 * installed. */
int hwc_libpfm_encode(const char *name, uint64_t code[4]);
