"""A Python without the GIL. `make test-free-threaded` runs these."""

import pytest
from support import CORPUS, build, python

from hwcount._util.interpreter import FREE_THREADED

pytestmark = pytest.mark.perf_events
without_gil = pytest.mark.skipif(not FREE_THREADED, reason="this Python has a GIL")


@without_gil
@pytest.mark.sampling
def test_the_gil_stays_off(tmp_path):
    program = build(CORPUS / "false_atomic_members.cpp", tmp_path / "a", "-O2")
    code = """
        import importlib, pkgutil, re, sys
        # What decodes with iced-x86, which needs a GIL, and what needs another program round it.
        left_out = ["hwcount.decoding.x86_64", "hwcount.__main__", "hwcount.magics"]
        for name in ("accesses", "emulated_x86_64", "instructions", "mix", "server", "windows"):
            left_out.append(f"hwcount.translation.{name}")
        for module in pkgutil.walk_packages(hwcount.__path__, "hwcount."):
            if module.name not in left_out and not re.search("benchmarks|libhwcount", module.name):
                importlib.import_module(module.name)
        hwcount.sharing([sys.argv[1]]).save("run.hwc")
        profile = hwcount.load("run.hwc")
        profile.samples, profile._repr_html_()
        print(json.dumps([profile.verdict, sys._is_gil_enabled()]))
    """
    assert python(code, program, cwd=tmp_path) == ["false_sharing", False]


@without_gil
@pytest.mark.sampling
@pytest.mark.parametrize("source", ["timer", "signal"])
def test_python_threads_that_share_a_line(source):
    code = """
        import sys, threading, time
        import numpy as np

        def work(row):
            end = time.monotonic() + 1.5
            while time.monotonic() < end:
                np.add.at(row, where, 1)

        def verdict_on(counts):
            rows = (counts[:1], counts[-1:])
            threads = [threading.Thread(target=work, args=(row,)) for row in rows]
            with hwcount.sharing(source=sys.argv[1]) as profile:
                for thread in threads:
                    thread.start()
                for thread in threads:
                    thread.join()
            return {finding.object.name: finding.kind for finding in profile.findings}

        where = np.zeros(1 << 18, np.intp)
        found = [verdict_on(np.zeros(size, np.int64)) for size in (2, 64)]
        print(json.dumps([[kinds.get("counts") for kinds in found], sys._is_gil_enabled()]))
    """
    assert python(code, source) == [["false", None], False]
