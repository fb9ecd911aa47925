"""launcher FILE COMMAND...: writes when the command started and ended, and its peak megabytes.

A child inherits its parent's peak, so the parent must be as small as this one.
"""

import os
import sys
import time

started = time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as figures:  # noqa: PTH123
    print(started, time.monotonic(), usage.ru_maxrss / 1024, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
