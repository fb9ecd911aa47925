"""The code in the advice is put where the advice says, and compiled."""

import re

import pytest
from support import need, run, slow_unless
from synthetic import own_slot
from typed_recordings import finding_for

from hwcount.data.types import Dimension, Layout, Member

COMMANDS = {
    "a.c": ["gcc", "-std=c11", "-pedantic-errors", "-fsyntax-only"],
    "a.cpp": ["g++", "-std=c++17", "-pedantic-errors", "-fsyntax-only"],
    "a.f90": ["gfortran", "-fsyntax-only"],
    "a.rs": ["rustc", "--crate-type=lib", "--emit=metadata"],
    "a.go": ["go", "vet"],
    "A.java": ["javac"],
}
LANGUAGES = dict(zip(COMMANDS, ["c", "c++", "fortran", "rust", "go", None], strict=True))
C_CHECK = '_Static_assert(_Alignof(struct {}) == 64, "");'
CXX_CHECK = "static_assert(alignof({}) == 64);"
FORTRAN_TYPE = "module m\ntype slot\ninteger(8) :: a\n@\nend type\nend module"
GO_TYPE = "package a\ntype slot struct {\na int64\n@\n}"


def layouts_for(shape, scalar, language):
    def layout(*parts, **details):
        return Layout(*parts, language=language, **details)

    name = "struct slot" if language == "c" else "slot"
    if shape == "fields":
        return [layout(scalar, 8), layout(name, 16, [Member("a", 0, 0), Member("b", 8, 0)])]
    layouts = [layout(scalar, 8)]
    if shape == "records":
        layouts.append(layout(name, 8, [Member("a", 0, 0)], keyword="class"))
    return [*layouts, layout("array", 16, [], len(layouts) - 1, [Dimension(0, 2)])]


CASES = [
    ("a.c", "records", "long int", "struct slot { @ };" + C_CHECK.format("slot")),
    ("a.c", "records", "struct {...}", "struct slot { long a; } @;" + C_CHECK.format("slot")),
    ("a.c", "scalars", "char *", "@" + C_CHECK.format("padded")),
    ("a.c", "fields", "volatile double", "struct slot { @ };" + C_CHECK.format("slot")),
    ("a.c", "fields", "void *", "struct slot { @ void (*b)(int); };" + C_CHECK.format("slot")),
    ("a.cpp", "records", "long int", "@ { long a; };" + CXX_CHECK.format("slot")),
    ("a.cpp", "scalars", "atomic<long int>", "#include <atomic>\n@" + CXX_CHECK.format("Padded")),
    ("a.cpp", "fields", "double", "struct slot { @ };" + CXX_CHECK.format("slot")),
    ("a.f90", "records", "integer(kind=8)", FORTRAN_TYPE),
    ("a.f90", "fields", "integer(kind=8)", FORTRAN_TYPE),
    (
        "a.rs",
        "scalars",
        "u64",
        "@\nconst _: () = assert!(std::mem::size_of::<Padded<u64>>() == 64);",
    ),
    ("a.go", "records", "int64", GO_TYPE),
    ("a.go", "scalars", "int64", "package a\n@"),
    ("a.go", None, None, GO_TYPE),
    ("A.java", None, None, "class A { long value; @ }"),
]


@pytest.mark.parametrize(
    ("file", "shape", "scalar", "program"),
    [slow_unless(case[0] not in ("a.go", "A.java"), *case) for case in CASES],
)
def test_code_compiles_as_written(tmp_path, file, shape, scalar, program):
    layouts = layouts_for(shape, scalar, LANGUAGES[file]) if shape else ()
    (code,) = re.findall("`(.*?)`", finding_for(own_slot, layouts, file=file).advice)
    (tmp_path / file).write_text(program.replace("@", code) + "\n")
    compiler, *flags = COMMANDS[file]
    run(need(compiler), *flags, file, cwd=tmp_path)
