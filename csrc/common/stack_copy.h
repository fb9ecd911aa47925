/* How much of its stack a sample copies. */
#pragma once

enum {
    HWC_STACK_TOP_BYTES = 512,  /* which serve to work out addresses, and which every sample has */
    HWC_STACK_BYTES = 16 << 10, /* at most, to find the callers */
};
