/* What the driver, the tracing runtime and tests/differential agree on. The addresses and the
 * numbers in capitals that are not defined here come from tests/differential/layout.py. */
#pragma once
#include <stdint.h>

struct traced_access {
    uint64_t ip, address, size, op;
};

/* It lies at TRACE, and holds the accesses of the sequence that is running. */
struct trace {
    uint64_t count;
    struct traced_access accesses[1 << 16];
};
