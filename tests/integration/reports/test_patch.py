"""Patches for awkward declarations. Each is applied, and the compiler then checks its effect."""

from types import SimpleNamespace

import pytest
from binary_reading import addresses_in
from support import TESTS, cli, cli_in_process, need, run

import hwcount
from hwcount.analysis.results import Alignment, Edit
from hwcount.data.code import Frame
from hwcount.data.types import Declaration
from hwcount.elf import open_image
from hwcount.reports.patch import make_patch
from hwcount.symbols.dwarf.declarations import declaration_of
from hwcount.symbols.dwarf.entries import name_of

LANGUAGES = {".c": "c", ".h": "c", ".cpp": "c++", ".rs": "rust", ".go": "go"}
SLOT = "struct slot { long a; };\n"
INCLUDES = "#include <stdlib.h>\n"


def patch_for(path, *alignments):
    edit = Edit(LANGUAGES[path.suffix], alignments, (str(path),))
    finding = SimpleNamespace(edit=edit, object=SimpleNamespace(name="data"))
    return make_patch(SimpleNamespace(findings=[finding, finding], line_size=64))


def slot(path, line=1, tag="slot", allocated_on=(), **details):
    declared = Declaration(tag, str(path), line, False) if line else None
    calls = tuple(Frame("main", str(path), line, False) for line in allocated_on)
    storage = "heap" if calls else "global"
    return Alignment("type", "slot", declared, ("a",), storage=storage, allocation=calls, **details)


def written(path, text):
    path.write_bytes(text.encode(errors="surrogateescape"))
    return path


def apply(folder, patch):
    assert patch.diff, patch.notes
    (folder / "fix.patch").write_bytes(patch.content)
    run(need("patch"), "-p1", "--fuzz=0", "-i", "fix.patch")


def assert_holds(path, condition):
    compiler, standard = ("g++", "c++17") if path.suffix == ".cpp" else ("gcc", "c11")
    check = path.with_name("check.cpp" if compiler == "g++" else "check.c")
    headers = "".join(f"#include <{name}.h>\n" for name in ("assert", "stdalign", "stddef"))
    check.write_text(f'#include "{path.name}"\n{headers}static_assert({condition}, "");\n')
    run(need(compiler), f"-std={standard}", "-Werror", "-fsyntax-only", check)


@pytest.mark.parametrize(
    ("file", "text", "line", "tag", "type_name"),
    [
        ("a.c", '/* struct slot { a } */ char *s = "{";\n' + SLOT, 2, "slot", "struct slot"),
        ("a.c", "struct other { long a; };\ntypedef struct\n{ long a, b; } slot;", 3, "", "slot"),
        ("a.c", "static struct { long a; } data[2];", 1, "", "__typeof__(data[0])"),
        ("a.c", "struct slot { int a : 3; };", 1, "slot", "struct slot"),
        ("a.c", "union slot { void (*a)(int); };", 1, "slot", "union slot"),
        ("a.c", "typedef struct { long a; } slot;", None, "", "slot"),
        ("a b.h", "struct slot;\n" + SLOT, 2, "slot", "struct slot"),
        ("a.cpp", "struct B {};\nclass slot final : public B { long a; };", 2, "slot", "slot"),
        ("a.cpp", "template <class T>\nstruct slot { T a; };", 2, "slot<long>", "slot<long>"),
    ],
)
def test_element_is_padded(folder, file, text, line, tag, type_name):
    path = written(folder / file, text)
    apply(folder, patch_for(path, slot(path, line, tag)))
    assert_holds(path, f"sizeof({type_name}) == 64 && alignof({type_name}) == 64")


@pytest.mark.parametrize(
    ("file", "body"),
    [
        ("a.c", "long a; volatile long b; long c;"),
        ("a.c", "long a, b, c;"),
        ("a.c", "long a;\n#define N 1\n long b[N], c;"),
        ("a.c", "long a; struct { long b; } b; long c;"),
        ("a.cpp", "long a; long get() { return b; } public: long b{1}; long c = b;"),
        ("a.cpp", "slot(long b) : a{b}, b{b}, c(b) {} long a; long b = 0, c;"),
    ],
)
def test_only_the_chosen_member_starts_a_line(folder, file, body):
    path = written(folder / file, f"struct slot {{ {body} }};\n")
    apply(folder, patch_for(path, slot(path, members=("b",))))
    assert_holds(path, "offsetof(struct slot, b) == 64 && offsetof(struct slot, c) == 72")


@pytest.mark.parametrize("text", ["static long b = 1;", "long a, b[2] = {1, 2};"])
def test_variable_is_aligned(folder, text):
    path = written(folder / "a.c", f"int f(void) {{ return 0; }}\n{text}\n")
    apply(folder, patch_for(path, Alignment("variable", "b", Declaration("b", "a.c", 2, False))))
    assert_holds(path, "__alignof__(b) == 64")


@pytest.mark.parametrize(
    "call", ["malloc(n * sizeof *p)", "calloc(n++,\n sizeof(struct slot))", "malloc(bytes)"]
)
def test_allocation_follows_the_type(folder, call):
    main = f"""int main(void) {{
        size_t n = 2, bytes = n * sizeof(struct slot); int wrong = 0;
        for (int i = 0; i < 8; i++, n = 2) {{
            struct slot *p = {call};
            wrong |= (size_t)p % 64 || n > 3 || ({int("calloc" in call)} && p[1].a);
        }}
        return wrong;
    }}"""
    path = written(folder / "a.c", INCLUDES + SLOT + main)
    apply(folder, patch_for(path, slot(path, 2, allocated_on=[6])))
    run(need("gcc"), "-Wall", "-Wno-unused", "-Werror", path)
    run("./a.out", env={"MALLOC_PERTURB_": "1"})


def test_wrapper_of_malloc_is_left_to_the_user(folder):
    code = "void *get(size_t n) { return malloc(n); }\nvoid *f(void) { return get(sizeof(slot)); }"
    path = written(folder / "a.c", SLOT + code)
    patch = patch_for(path, slot(path, allocated_on=[2, 3]))
    assert "leaves the allocation at a.c:2 to you" in patch.notes[0]
    assert "_Alignas" in patch.diff and "aligned_alloc" not in patch.diff


def test_other_bytes_are_kept(folder):
    text = "\ufeff// caf\udce9 \f\r\nstruct slot {\r\n\tlong a; // \udcff\r\n};"
    path = written(folder / "a.c", text)
    patch = patch_for(path, slot(path, 2))
    assert path.read_bytes().decode(errors="surrogateescape") == text
    apply(folder, patch)
    expected = text.replace("long", "_Alignas(64) long")
    assert path.read_bytes().decode(errors="surrogateescape") == expected


@pytest.mark.parametrize(
    ("file", "text", "details", "reason"),
    [
        ("a.c", "\n\n" + SLOT, {}, "changed since the build"),
        ("a.c", "struct slot { long renamed; };", {}, "changed since the build"),
        ("a.c", "struct slot { _Alignas(64) long a; };", {}, "already has"),
        ("a.c", "struct slot { long a; } __attribute__((packed));", {}, "packed"),
        ("a.c", SLOT + '_Static_assert(sizeof(struct slot) == 8, "");', {}, "a.c:2 asserts"),
        ("a.c", SLOT + "void f(void) { p = malloc(16); }", {"allocated_on": [2]}, "too small"),
        ("a.c", "struct slot { int a, b : 2; };", {"members": ("b",)}, "no one plain member"),
        ("a.c", SLOT + "_Alignas(16) struct slot data[2];", {}, "smaller alignment"),
        ("../a.c", SLOT, {}, "outside the current folder"),
        ("a.rs", "#[repr(C, packed)]\nstruct slot { a: u8 }", {"line": None}, "repr(packed)"),
        ("a.rs", "struct slot{a: u8} mod m {struct slot{a: u8}}", {"line": None}, "more than one"),
        ("a.go", "type slot struct{ a int }\nvar s = slot{1}", {"line": None}, "in order"),
        ("a.go", "type slot struct{ a int }\nvar s = []slot{{1}}", {"line": None}, "in order"),
    ],
)
def test_doubtful_change_is_refused(folder, monkeypatch, file, text, details, reason):
    (folder / "inner").mkdir()
    monkeypatch.chdir(folder / "inner")
    path = written(folder / "inner" / file, text)
    patch = patch_for(path, slot(path, **details))
    assert not patch.diff and reason in patch.text


def test_rust_struct_in_another_module(folder):
    written(folder / "m.rs", "#[derive(Clone)]\npub(crate) struct slot<'a> { a: &'a u8 }\n")
    check = "mod m;\nconst _: () = assert!(std::mem::size_of::<m::slot>() == 64);\n"
    path = written(folder / "a.rs", check)
    apply(folder, patch_for(path, slot(path, None)))
    run(need("rustc"), "--crate-type=lib", "--emit=metadata", path)


@pytest.mark.slow
@pytest.mark.parametrize("body", [" a int64; b int64 ", "\n\ta int64\n\tb int64 // last\n"])
@pytest.mark.parametrize(("members", "offset"), [((), 8), (("b",), 72)])
def test_go_struct(folder, body, members, offset):
    check = f"var _ [{offset}]int = [unsafe.Offsetof(s.b)]int{{}}\n"
    check += "var _ [80]int = [unsafe.Sizeof(s)]int{}\n"
    text = f'package a\nimport "unsafe"\ntype slot struct {{{body}}}\nvar s = slot{{a: 1}}\n{check}'
    path = written(folder / "a.go", text)
    apply(folder, patch_for(path, slot(path, None, members=members)))
    run(need("go"), "vet", path)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_debug_information_tells_the_header(folder, compiler, version):
    (folder / "include").mkdir()
    header = written(folder / "include/slot.h", "\n" + SLOT)
    source = written(folder / "a.c", '#include "slot.h"\n\nstruct slot data;\nint main(void) {}\n')
    run(need(compiler), f"-gdwarf-{version}", "-Iinclude", "a.c")
    (main,), _ = addresses_in(folder / "a.out", lambda name: name == "main")
    entries = open_image(folder / "a.out").dwarf.unit_at(main).get_top_DIE().iter_children()
    found = {name_of(die): declaration_of(die) for die in entries}
    assert found["slot"] == ("slot", str(header), 2, False)
    assert found["data"] == ("data", str(source), 3, False)


def test_command_says_why_there_is_no_patch(folder):
    recording = next(
        path
        for path in sorted((TESTS / "recordings/1").glob("*timer*.hwc"))
        if hwcount.load(path).findings
    )
    for _ in range(2):  # the second replaces the first
        result = cli_in_process("report", recording, "--patch", "fix.c")
        assert result.returncode == 0, result.stderr
    reason = result.stderr.removeprefix("hwcount: ").splitlines()[0]
    assert "has no patch: " in reason
    text = (folder / "fix.c").read_text()
    assert text.splitlines()[1] == f"# {reason}"
    assert (
        text
        == hwcount.load(recording).to_patch()
        == cli("report", recording, "--patch", "-").stdout
    )


def test_source_is_not_overwritten(folder):
    written(folder / "a.c", SLOT)
    result = cli_in_process("sharing", "--patch", "a.c", "--", "true")
    assert "--patch would overwrite a.c" in result.stderr
    assert (folder / "a.c").read_text() == SLOT


def test_the_allocation_of_a_struct_that_holds_the_type_is_aligned(folder):
    holders = "struct inner { struct slot one; };\ntypedef struct { struct inner in; } outer;\n"
    makers = "void *f(void) { return malloc(sizeof(outer)); }\n"
    path = written(folder / "a.c", INCLUDES + SLOT + holders + makers)
    patch = patch_for(path, slot(path, 2))
    apply(folder, patch)
    assert "aligned_alloc(64, sizeof(outer))" in path.read_text()
    assert "Any other allocation that holds slot" in " ".join(patch.notes)


@pytest.mark.parametrize(
    ("file", "allocation"),
    [
        ("a.c", "malloc(2 * sizeof(unsigned long))"),
        ("a.c", "malloc(2 * sizeof(struct slot *))"),
        ("a.c", "calloc(1, sizeof(int) + 2 * sizeof(struct slot))"),
        ("a.cpp", "reinterpret_cast<slot *>(new char[16])"),
    ],
)
def test_no_patch_if_the_block_would_not_fit_the_larger_type(folder, file, allocation):
    path = written(folder / file, f"{INCLUDES}{SLOT}void *f(void) {{ return {allocation}; }}\n")
    assert not patch_for(path, slot(path, 2, allocated_on=[3])).diff
