"""`hwcount cc` with old compilers, and under CMake."""

import shutil

import pytest
from support import HWCOUNT, PROGRAMS, need, run

import hwcount
from hwcount.cache_model.compiler import compile_command

OLD = [("gcc-10", "g++-10"), ("clang-13", "clang++-13")]


def installed(compiler):
    return shutil.which(compiler) or pytest.skip(
        f"{compiler} is not installed, nor does CI have it"
    )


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


@pytest.mark.slow
@pytest.mark.parametrize("compiler", [c for c, _ in OLD])
def test_old_c_compiler(tmp_path, compiler):
    cc = (*HWCOUNT, "cc", installed(compiler), "-O2", "-Werror", "-pthread")
    assert not run(*cc, "-c", PROGRAMS / "patterns.c", "-o", tmp_path / "a.o").stderr
    assert not run(*cc, tmp_path / "a.o", "-o", tmp_path / "a").stderr
    rows = hwcount.sharing([tmp_path / "a", "false", "1000"]).instructions
    assert rows.query("function == 'poke'")["false"].sum() == pytest.approx(2000, rel=0.01)


@pytest.mark.slow
@pytest.mark.sampling
@pytest.mark.parametrize("compiler", [cxx for _, cxx in OLD])
def test_old_cxx_compiler(tmp_path, compiler, monkeypatch):
    monkeypatch.setenv("CORPUS_SECONDS", "0.3")
    source = PROGRAMS.parent / "corpus/false_atomic_members.cpp"
    run(*HWCOUNT, "cc", installed(compiler), "-O2", "-pthread", source, "-o", tmp_path / "a")
    profile = hwcount.sharing([tmp_path / "a"])
    assert (profile.source, profile.verdict) == ("compiled", "false_sharing")


def test_cmake_launchers(tmp_path):
    (tmp_path / "part.c").write_text("long x; int part(void) { return x; }\n")
    (tmp_path / "main.c").write_text("int part(void); int main(void) { return part(); }\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_library(part STATIC part.c)\n"
        "add_executable(p main.c)\ntarget_link_libraries(p part)\n"
    )
    launcher = ";".join([*HWCOUNT, "cc"])
    launchers = [f"-DCMAKE_C_{step}_LAUNCHER={launcher}" for step in ("COMPILER", "LINKER")]
    run(need("cmake"), *launchers, ".", cwd=tmp_path)
    run("cmake", "--build", ".", cwd=tmp_path)
    profile = hwcount.sharing([tmp_path / "p"])
    assert (profile.source, list(profile.instructions.function)) == ("compiled", ["part"])
