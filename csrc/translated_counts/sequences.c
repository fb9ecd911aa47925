/* Finding restartable sequences. The kernel restarts one only if it finds the thread in the
 * original code, so a translated one would not be atomic.
 *
 * A sequence begins by storing the address of its descriptor. This feed may check no access, so it
 * looks for the instruction that gets that address: `lea descriptor(%rip), %register`. */
#define _GNU_SOURCE
#include <string.h>

#include "counts_feed.h"

/* The kernel's struct rseq_cs. */
struct descriptor {
    uint32_t version, flags;
    uint64_t start, length, abort;
};

enum { LEA_BYTES = 7, MAX_BYTES_TO_START = 64 };

static bool is_relative_lea(const uint8_t *code)
{
    return (code[0] & 0xfb) == 0x48 && code[1] == 0x8d && (code[2] & 0xc7) == 0x05;
}

static bool describes_sequence_near(uint64_t address, uint64_t ip)
{
    if (address % sizeof(struct descriptor) || !can_read(address))
        return false;
    const struct descriptor *descriptor = (const struct descriptor *)address;
    uint64_t distance = descriptor->start - ip + MAX_BYTES_TO_START;
    return !descriptor->version && distance <= 2 * MAX_BYTES_TO_START && descriptor->length &&
           descriptor->length < MIN_PAGE_BYTES && can_read(descriptor->abort);
}

bool begins_restartable_sequence(uint64_t block_start, const struct block_mix *mix)
{
    for (size_t index = 0; index < mix->instruction_count; index++) {
        const uint8_t *code = (const uint8_t *)block_start + mix->instructions[index].offset;
        if (!is_relative_lea(code))
            continue;
        int32_t distance;
        memcpy(&distance, code + LEA_BYTES - sizeof distance, sizeof distance);
        uint64_t next_ip = (uintptr_t)code + LEA_BYTES;
        if (describes_sequence_near(next_ip + distance, next_ip))
            return true;
    }
    return false;
}
