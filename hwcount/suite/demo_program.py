"""The small program with false sharing that `demo` and `doctor --check` build."""

import os
import shlex
from pathlib import Path

SOURCE = Path(__file__).absolute().parents[1] / "cli/demo.c"
SHARED_OBJECT = "stats"


def build_command(program: Path, padded: bool) -> list[str]:
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    flags = ["-DPADDED"] if padded else []
    return [*compiler, "-O2", "-g", "-pthread", *flags, str(SOURCE), "-o", str(program)]
