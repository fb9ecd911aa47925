/* One thread sweeps an array that is larger than a small cache, and marks a very short region. */
#include "hwcount.h"

enum { LINES = 4096, LINE_BYTES = 64, SWEEPS = 3 };
static _Alignas(LINE_BYTES) volatile char data[LINES][LINE_BYTES];

int main(void)
{
    hwcount_begin("brief");
    hwcount_end("brief");
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int line = 0; line < LINES; line++)
            data[line][0] = 1;
    return 0;
}
