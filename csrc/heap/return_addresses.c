/* Picking out the return addresses on a stack. To unwind it here would need the loader's lock, and
 * could crash on a wrong unwinding table. A word that is wrongly picked only costs another site. */
#define _GNU_SOURCE
#include <sys/uio.h>

#include "../common/readable.h"
#include "sites.h"

enum { LOWEST_CODE_ADDRESS = 1 << 16, CODE_BYTES = 8 };

/* This is _dl_find_object, which takes no lock. glibc has it since 2.35. */
struct loaded_object {
    uint64_t unread[32];
};
__attribute__((weak)) EXPORT int
find_loaded_object(uint64_t address, struct loaded_object *) __asm__("_dl_find_object");

#ifdef __x86_64__
static bool ends_in_call(const unsigned char code[CODE_BYTES])
{
    enum { DIRECT = 0xe8, DIRECT_BYTES = 5, INDIRECT = 0xff, OPERATION = 0x38, CALL = 0x10 };
    if (code[CODE_BYTES - DIRECT_BYTES] == DIRECT)
        return true;
    for (int at = 1; at < CODE_BYTES - 1; at++)
        if (code[at] == INDIRECT && (code[at + 1] & OPERATION) == CALL)
            return true;
    return false;
}
#else
static bool ends_in_call(const unsigned char code[CODE_BYTES])
{
    uint32_t last;
    __builtin_memcpy(&last, code + CODE_BYTES - sizeof last, sizeof last);
    bool is_bl = (last & 0xfc000000) == 0x94000000;
    bool is_blr = (last & 0xfefff000) == 0xd63f0000; /* with or without authentication */
    return is_bl || is_blr;
}
#endif

bool is_return_address(uint64_t word)
{
    if (word < LOWEST_CODE_ADDRESS)
        return false;
    uint64_t start = word - CODE_BYTES;
    if (find_loaded_object) {
        struct loaded_object object;
        return !find_loaded_object(start, &object) && readable(start) &&
               ends_in_call((const unsigned char *)start);
    }
    /* The word may point anywhere, even to memory that another thread is unmapping. */
    unsigned char code[CODE_BYTES];
    struct iovec to = {code, sizeof code}, from = {(void *)start, sizeof code};
    if (process_vm_readv(syscall(SYS_gettid), &to, 1, &from, 1, 0) < 0)
        return errno != EFAULT && readable(start);
    return ends_in_call(code);
}
