/* A plugin is also preloaded into QEMU, for this alone. QEMU passes the program's mlockall on,
 * which would lock and so fill QEMU's own memory and all of the arena or the ledger. */
#include "../common/compiler.h"

EXPORT int mlockall(int flags)
{
    (void)flags;
    return 0;
}
