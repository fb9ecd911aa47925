"""launcher FILE COMMAND...: writes when the command started and ended, its peak megabytes
and its CPU seconds.

A child inherits its parent's peak, so the parent must be as small as this one.
"""

import os
import sys
import time

started = time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as figures:  # noqa: PTH123
    cpu_seconds = usage.ru_utime + usage.ru_stime
    print(started, time.monotonic(), usage.ru_maxrss / 1024, cpu_seconds, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
