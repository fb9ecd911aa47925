/* Python has os.memfd_create only if it was built on a recent C library, and conda's is not. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "process.h"

int hwc_memory_file(uint64_t size, int sealed)
{
    int file = memfd_create("hwcount", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return -errno;
    if (ftruncate(file, size) ||
        (sealed && fcntl(file, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK))) {
        int error = errno;
        close(file);
        return -error;
    }
    return file;
}
