"""A binary's lines and inlined calls, by address."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

from hwcount._util.log import logger
from hwcount.elf.damage import Damaged, DamageLog

# Importing symbolic sets this variable, which the user's process and commands must not gain.
_backtrace_setting = os.environ.get("RUST_BACKTRACE")
from symbolic.symcache import SymCache  # noqa: E402

if _backtrace_setting is None:
    os.environ.pop("RUST_BACKTRACE", None)
else:
    os.environ["RUST_BACKTRACE"] = _backtrace_setting

# The converter's work is limited by the size of the DWARF that it may be given, which is checked
# beforehand. This only ends one that loops. It counts CPU time, so that load does not bring it on.
MAX_CPU_SECONDS = 300
_REFUSED = 3  # Python itself exits with 1 or 2
_CRASHES = (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGILL)
_CONVERTER = f"""
import os, resource, signal, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
signal.signal(signal.SIGXCPU, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGXCPU])
_, hard_limit = resource.getrlimit(resource.RLIMIT_CPU)
resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[2]), hard_limit))
sys.path = sys.argv[3:]
from symbolic.debuginfo import Archive
from symbolic.exceptions import SymbolicError
try:
    binary = next(Archive.open(os.fsencode(sys.argv[1])).iter_objects())
    table = binary.make_symcache()
except SymbolicError as error:
    print(error, file=sys.stderr)
    sys.exit({_REFUSED})
table.dump_into(sys.stdout.buffer)
"""


def _allowed_cpu_seconds() -> int:
    inherited, _ = resource.getrlimit(resource.RLIMIT_CPU)
    if inherited == resource.RLIM_INFINITY:
        return MAX_CPU_SECONDS
    return min(inherited, MAX_CPU_SECONDS)


def read_line_table(path: Path, damage: DamageLog) -> SymCache | None:
    """Returns an index of a file's lines, or None after noting why there is none.

    The converter has a process of its own: entries that refer to each other overflow its stack.
    """
    seconds = _allowed_cpu_seconds()
    command = [sys.executable, "-S", "-c", _CONVERTER, str(path), str(seconds), *map(str, sys.path)]
    try:
        converted = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        damage.add(f"hwcount could not start a process to index its lines ({error.strerror})")
        return None
    status = converted.returncode
    if status == 0 and converted.stdout:  # where SIGCHLD is ignored, every status reads as 0
        return SymCache.from_bytes(converted.stdout)
    if status == -signal.SIGXCPU:
        damage.add(f"hwcount gave up indexing its lines after {seconds} seconds of CPU time")
        return None
    complaint = converted.stderr.decode(errors="replace")
    ending = f"the converter ended with status {status}: {complaint}"
    if status in (_REFUSED, *_CRASHES):
        raise Damaged(ending)
    if status > 0:
        raise RuntimeError(ending)
    logger.debug("For %s, %s", path, ending)
    damage.add("the process that indexed its lines did not finish")
    return None
