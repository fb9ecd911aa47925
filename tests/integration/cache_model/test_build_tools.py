"""`hwcount cc` as a compiler: with old ones behind it, and under make and CMake."""

import os
import shutil
import sys

import pytest
from source_support import cc
from support import HWCOUNT, PROGRAMS, need, run

import hwcount

OLD = [("gcc-10", "g++-10"), ("clang-13", "clang++-13")]


def installed(compiler):
    return shutil.which(compiler) or pytest.skip(
        f"{compiler} is not installed, nor does CI have it"
    )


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


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_cc_builds_what_the_compiler_builds(tmp_path, compiler, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.h").write_text("extern long x;\n")
    (tmp_path / "p.c").write_text("long x; int main() { return !__atomic_is_lock_free(8, &x); }\n")
    cc(compiler, "p.h")
    cc(compiler, "-xc-header", "p.c", "-o", "other.gch")
    cc(compiler, "p.c", "p.h")
    run(tmp_path / "a.out")


def test_cc_serves_make_and_cmake(tmp_path):
    (tmp_path / "p.c").write_text("int x; int main(void) { return x; }\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_executable(q p.c)\n"
    )
    environment = os.environ | {"CC": f"{sys.executable} -m hwcount cc gcc"}
    for command in (["make", "p"], [need("cmake"), "."], ["make", "q"]):
        run(*command, cwd=tmp_path, env=environment)
    assert {hwcount.sharing([tmp_path / name]).source for name in "pq"} == {"compiled"}


@pytest.mark.slow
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
