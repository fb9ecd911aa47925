"""Helpers for the tests of the sources."""

import pytest
from support import need, run, slow_unless

import hwcount
from hwcount.cache_model.compiler import compile_command


@pytest.fixture(autouse=True)
def without_system_debug_files(monkeypatch):
    """Naming the C library's own variables would take most of the time of a short run."""
    monkeypatch.setattr("hwcount.elf.image.DEBUG_FOLDER", "nowhere")


def causes(profile):
    return [doubt.cause for doubt in profile.doubts]


def cc(compiler, *arguments, **options):
    """Does what `hwcount cc` does, without starting an interpreter."""
    run(*compile_command(need(compiler), list(map(str, arguments))), **options)


def load_perf_data(folder, content, **options):
    (folder / "perf.data").write_bytes(content)
    return hwcount.load(folder / "perf.data", **options)


def on_each_feed(names=(), cases=((),), *, emulated_in_ci):
    """Parametrizes a test by `feed` and by `names`.

    An emulated run takes several times as long as the others, so only the first
    `emulated_in_ci` cases are emulated in CI. The first case is translated there too.
    """
    parameters = []
    for index, case in enumerate(cases):
        parameters.append(pytest.param("compiled", *case))
        parameters.append(slow_unless(index == 0, "translated", *case))
        parameters.append(slow_unless(index < emulated_in_ci, "emulated", *case))
    return pytest.mark.parametrize(["feed", *names], parameters)
