"""`import hwcount` is quick."""

import sys

from support import run


def test_import_loads_no_heavy_library():
    check = "import sys, hwcount; print({'numpy', 'pandas', 'rich'} & set(sys.modules))"
    assert run(sys.executable, "-c", check).stdout == "set()\n"
