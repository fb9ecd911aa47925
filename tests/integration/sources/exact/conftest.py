from functools import cache

import pytest
from source_support import cc, without_system_debug_files  # noqa: F401
from support import COMPILERS, CORPUS, need_source

import hwcount


@pytest.fixture(scope="session")
def instrumented(tmp_path_factory):
    """Builds a source file with `hwcount cc`, once for each set of flags."""

    @cache
    def build_once(source, *flags):
        folder = tmp_path_factory.mktemp("cc")
        compiler = COMPILERS[source.suffix]
        cc(compiler, "-pthread", f"-I{CORPUS}", source, *flags, "-o", source.stem, cwd=folder)
        return folder / source.stem

    return build_once


@pytest.fixture
def exactly(feed, compiled, instrumented):
    """Builds a source file as the test's `feed` needs it, and profiles it with that feed."""
    need_source(feed)
    build = instrumented if feed == "compiled" else compiled

    def profile_of(source, *arguments, flags=(), **options):
        program = build(source, "-O2", *flags)
        profile = hwcount.sharing([program, *map(str, arguments)], source=feed, **options)
        return profile

    return profile_of
