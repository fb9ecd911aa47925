"""The flags that `hwcount cc` gives to each version of a compiler."""

import pytest

from hwcount.cache_model.compiler import compile_command


@pytest.mark.parametrize(
    ("banner", "flag", "passed"),
    [
        ("10.2.1", "gcc11.specs", False),
        ("11", "gcc11.specs", True),
        ("Debian clang version 13.0.1", "--start-no-unused-arguments", False),
        ("Debian clang version 14.0.6", "--start-no-unused-arguments", True),
    ],
)
def test_flags_suit_the_version(tmp_path, banner, flag, passed):
    (compiler := tmp_path / "cc").write_text(f"#!/bin/sh\necho {banner}\n")
    compiler.chmod(0o755)
    assert (flag in " ".join(compile_command(str(compiler), ["-c", "a.c"]))) == passed


@pytest.mark.parametrize(
    ("banner", "found", "linked"),
    [
        ("12.2.0", "libatomic.so.1", True),
        ("clang version 13.0.1", "libatomic.so.1", False),
        ("clang version 14.0.6", "/lib/libatomic.so.1", True),
    ],
)
def test_clang_links_libatomic_only_if_it_has_it(tmp_path, banner, found, linked):
    script = f'case "$1" in -print-file-name=*) echo {found};; *) echo {banner};; esac'
    (compiler := tmp_path / "cc").write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o755)
    assert ("-l:libatomic" in " ".join(compile_command(str(compiler), ["a.c"]))) == linked
