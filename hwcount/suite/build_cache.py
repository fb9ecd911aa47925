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


def _is_whole(program: Path) -> bool:
    return os.access(program, os.X_OK) and program.stat().st_size > 0


def build_kernels(
    compiler: Compiler, names: Sequence[str], scratch: Path, instrumented: bool = False
) -> dict[str, Path]:
    """`scratch` serves if there can be no cache."""
    folder = cache_folder() or scratch
    # Unlike machines may share a home, and the flags may say -march=native.
    maker = (compiler.version, hwcount.machine().identity, hwcount.__version__)

    def build(name: str) -> Path:
        sources = [SOURCES / f"{name}.c", SOURCES / "harness.c"]
        contents = [path.read_bytes() for path in (*sources, *_HEADERS)]
        recipe = repr((maker, compiler.command(sources, Path(name), instrumented), contents))
        program = folder / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:20]}"
        if not _is_whole(program):
            with tempfile.TemporaryDirectory(dir=folder) as private:
                compiler.build(sources, built := Path(private, name), instrumented)
                try:
                    # Unlike a rename, this leaves alone a copy that another suite is profiling.
                    os.link(built, program)
                except OSError:
                    if not _is_whole(program):
                        built.replace(program)
        return program

    with ThreadPoolExecutor(usable_cpus()) as pool:
        return dict(zip(names, pool.map(build, names), strict=True))
