"""A binary's lines and inlined calls, by address."""

import subprocess
import sys
from pathlib import Path

from symbolic.symcache import SymCache

SECONDS = 300
_CONVERTER = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sys.path = sys.argv[2:]
from symbolic.debuginfo import Archive
binary = next(Archive.open(os.fsencode(sys.argv[1])).iter_objects())
binary.make_symcache().dump_into(sys.stdout.buffer)
"""


def read_line_table(path: Path) -> SymCache:
    """In a process of its own: entries that refer to each other overflow the converter's stack."""
    command = [sys.executable, "-S", "-c", _CONVERTER, str(path), *map(str, sys.path)]
    converted = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=SECONDS
    )
    return SymCache.from_bytes(converted.stdout)
