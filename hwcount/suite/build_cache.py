"""Kernels, built on first use and kept by their content."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hwcount
from hwcount import include
from hwcount._util.build_folders import cache_folder
from hwcount.suite.compilers import Compiler
from hwcount.suite.placement import usable_cpus

SOURCES = Path(__file__).absolute().with_name("kernels")
_HEADERS = (SOURCES / "harness.h", include.FOLDER / "hwcount.h")


def _is_complete(program: Path) -> bool:
    return os.access(program, os.X_OK) and program.stat().st_size > 0


def _publish(built: Path, program: Path) -> None:
    try:
        # Unlike a rename, a link leaves alone a copy that another suite is profiling.
        os.link(built, program)
    except OSError:
        if not _is_complete(program):
            built.replace(program)


def build_kernels(
    compiler: Compiler, names: Sequence[str], scratch: Path, instrumented: bool = False
) -> dict[str, Path]:
    """Returns each kernel's program. They go in `scratch` if there can be no cache."""
    folder = cache_folder() or scratch
    # Unlike machines may share a home, and the flags may say -march=native.
    toolchain = (compiler.version, hwcount.machine().identity, hwcount.__version__)

    def build(name: str) -> Path:
        sources = [SOURCES / f"{name}.c", SOURCES / "harness.c"]
        contents = [path.read_bytes() for path in (*sources, *_HEADERS)]
        command = compiler.command(sources, Path(name), instrumented)
        digest = hashlib.sha256(repr((toolchain, command, contents)).encode()).hexdigest()
        program = folder / f"{name}-{digest[:20]}"
        if not _is_complete(program):
            with tempfile.TemporaryDirectory(dir=folder) as private:
                built = Path(private, name)
                compiler.build(sources, built, instrumented)
                _publish(built, program)
        return program

    with ThreadPoolExecutor(usable_cpus()) as pool:
        return dict(zip(names, pool.map(build, names), strict=True))
