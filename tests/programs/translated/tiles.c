/* tiles: moves AMX tiles of two shapes. */
#include "cases.h"

enum { REQUEST_STATE = 0x1023, TILE_DATA = 18 };
enum { TURNS = 1000, LOADED_ROWS = 13, STORED_ROWS = 7, STRIDE = 256 };

struct tile_config {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
};

static _Alignas(PAGE) unsigned char source[16][STRIDE], target[16][STRIDE];

/* Each row starts 40 bytes into a line, so one of 64 bytes lies in two and one of 16 in one. */
__attribute__((noinline)) static void load_wide_rows(const struct tile_config *config)
{
    __asm__ volatile("ldtilecfg %0; tileloadd 40(%1,%2,4), %%tmm3"
                     :
                     : "m"(*config), "r"(source), "r"(STRIDE / 4L)
                     : "memory");
}

__attribute__((noinline)) static void store_narrow_rows_backwards(void)
{
    __asm__ volatile("tilestored %%tmm5, 40(%0,%1)"
                     :
                     : "r"(target[15]), "r"(-(long)STRIDE)
                     : "memory");
}

static void tiles(void)
{
    CHECK(!syscall(SYS_arch_prctl, REQUEST_STATE, TILE_DATA));
    struct tile_config config = {.palette = 1,
                                 .row_bytes = {[3] = 64, [5] = 16},
                                 .rows = {[3] = LOADED_ROWS, [5] = STORED_ROWS}};
    for (int turn = 0; turn < TURNS; turn++) {
        load_wide_rows(&config);
        store_narrow_rows_backwards();
        __asm__ volatile("tilerelease");
    }
}

RUN_CASES(CASE(tiles))
