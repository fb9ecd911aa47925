"""Helpers that several test files use."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"}


def missing(what):
    """Skip for want of something optional. CI installs all such things, so there it fails."""
    if os.environ.get("HWCOUNT_REQUIRE_TOOLS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def need(program):
    return shutil.which(program) or missing(program)


def build(source, output, *flags, compiler=None):
    """Compile one source file with debug information."""
    source = Path(source)
    compiler = need(compiler or COMPILERS[source.suffix])
    command = [compiler, "-g", "-pthread", str(source), *flags, "-o", str(output)]
    # gfortran leaves .mod files in its working directory.
    subprocess.run(command, check=True, cwd=Path(output).parent)
    return Path(output)
