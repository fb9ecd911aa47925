"""All the code of large libraries can be translated."""

from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from support import missing, need_library

from hwcount.launch.translated import why_not_translated

if reason := why_not_translated():
    pytest.skip(reason, allow_module_level=True)

from differential.limits import WINDOW_BYTES, check_unit

pytestmark = pytest.mark.slow


def translate_all(path):
    """Each unit starts where the last one ended."""
    with path.open("rb") as file:
        text = ELFFile(file).get_section_by_name(".text").data()
    at = units = blocks = 0
    while at < len(text):
        unit = check_unit(text[at : at + WINDOW_BYTES], may_change=units % 8 == 0)
        at += unit.end
        units += 1
        blocks += unit.block_count
    assert blocks > 10_000


@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6", "libcrypto.so.3"])
def test_a_system_library(name):
    translate_all(need_library(name))


def test_the_openblas_of_numpy():
    found = Path(np.__file__).parents[1].glob("numpy.libs/*openblas*")
    translate_all(next(found, None) or missing("NumPy's own OpenBLAS"))
