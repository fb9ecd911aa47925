"""GlobalVariables down to the member, and heap blocks by their allocation site."""

import random

import pytest
from elftools.elf.elffile import ELFFile
from support import CORPUS, PROGRAMS, cli, marked_lines, need_library, run, slow_unless

import hwcount
from hwcount.data.access_paths import AccessPath, spelled
from hwcount.elf import open_image
from hwcount.process_map.modules import CodeAddress
from hwcount.symbols.code.names import CodeNames
from hwcount.symbols.dwarf.globals import GlobalVariables
from hwcount.symbols.dwarf.types import TypeReader


def address_of(program, symbol):
    with program.open("rb") as file:
        (found,) = ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name(symbol)
    return found["st_value"]


def field(program, symbol, offset, size):
    image, types = open_image(program), TypeReader()
    found = image.variables.at(address_of(program, symbol))
    name, layout, _ = GlobalVariables(types).describe(image, found)
    return spelled(AccessPath(name, layout).steps(types.layouts, offset, size))


@pytest.mark.parametrize(
    "build_line", ["g++ -gdwarf-4", slow_unless(False, "g++ -gdwarf-5"), "clang++ -gdwarf-5"]
)
@pytest.mark.parametrize(
    ("symbol", "offset", "size", "expected"),
    [
        ("_ZN5scene6shapesE", 0, 8, "scene::shapes[0].id"),
        ("_ZN5scene6shapesE", 8 + 5 * 8 + 4, 4, "scene::shapes[0].corners[1][2].y"),
        ("_ZN5scene6shapesE", 8 + 8, 8, "scene::shapes[0].corners[0][1]"),
        ("_ZN5scene6shapesE", 56, 8, "scene::shapes[0].whole"),
        ("_ZN5scene6shapesE", 60, 4, "scene::shapes[0].halves[1]"),
        ("_ZN5scene6shapesE", 64, 1, "scene::shapes[0].low"),
        ("_ZN5scene6shapesE", 72 + 16, 4, "scene::shapes[0].lock"),
        ("_ZN5Shape4madeE", 0, 4, "Shape::made"),
        ("counters", 12, 4, "counters[3]"),
        ("guard", 16, 4, "guard"),
        ("_ZZ4mainE6origin", 4, 4, "main::origin.y"),
    ],
)
def test_cxx_fields(compiled, build_line, symbol, offset, size, expected):
    compiler, flag = build_line.split()
    program = compiled(PROGRAMS / "variables.cpp", flag, compiler=compiler)
    assert field(program, symbol, offset, size) == expected


@pytest.mark.parametrize(
    ("symbol", "offset", "size", "expected"),
    [
        ("__grid_MOD_cells", 16 * (2 * 4 + 1) + 8, 8, "cells(1, 3)%mass"),
        ("counts_", 4 + 8, 4, "counts%second(3)"),
    ],
)
def test_fortran_fields(compiled, symbol, offset, size, expected):
    assert field(compiled(PROGRAMS / "variables.f90"), symbol, offset, size) == expected


@pytest.mark.slow
def test_damaged_binaries_lose_names_but_raise_nothing(compiled, tmp_path):
    program = compiled("false_struct_fields.c", "-O2")
    whole, generator = program.read_bytes(), random.Random(7)
    stats, worker = address_of(program, "stats"), address_of(program, "worker")
    named = []
    for trial in range(0, 150, 3):
        damaged = bytearray(whole[: generator.randrange(len(whole))] if trial % 5 == 0 else whole)
        for _ in range(trial if damaged else 0):
            damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        (path := tmp_path / str(trial)).write_bytes(damaged)
        if image := open_image(path):
            image.unwind_rule(worker)
            CodeNames(()).name(CodeAddress(worker, 0, None, image, 0))
            symbol = image.variables.at(stats)
            variable = symbol and GlobalVariables(TypeReader()).describe(image, symbol)
            named.append(bool(variable) and variable.layout is not None)
    assert set(named) == {True, False}


@pytest.mark.sampling
def test_reused_address_is_charged_to_the_block_alive_at_the_time(compiled):
    source = PROGRAMS / "reused_address.c"
    profile = hwcount.sharing(compiled(source, "-O1"))
    assert {(f.kind, f.object.allocated_at) for f in profile.findings} == {
        (kind, f"{source}:{line}")
        for kind in ("false", "true")
        for line in marked_lines(source, kind)
    }, profile


@pytest.fixture
def allocator(request, monkeypatch):
    if request.param == "jemalloc":
        monkeypatch.setenv("LD_PRELOAD", str(need_library("libjemalloc.so.2")))


@pytest.mark.parametrize("allocator", ["glibc", slow_unless(False, "jemalloc")], indirect=True)
def test_heap_layout_is_left_alone(compiled, allocator):
    program = compiled(PROGRAMS / "heap_layout.cpp", "-O0", "-std=c++17")
    assert cli("sharing", "--", program).stdout == run(program).stdout


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("allocator", "name"),
    [
        slow_unless(False, "glibc", "false_heap_blocks.c"),
        slow_unless(False, "glibc", "false_vector_sums.cpp"),
        slow_unless(False, "jemalloc", "false_heap_blocks.c"),
        ("jemalloc", "false_vector_sums.cpp"),
    ],
    indirect=["allocator"],
)
def test_allocation_site_with_each_allocator(compiled, allocator, name):
    (line,) = marked_lines(CORPUS / name, "allocated")
    top = hwcount.sharing(compiled(name, "-O2")).findings[0]
    assert top.object.allocated_at == f"{CORPUS / name}:{line}"
    assert top.object.allocation[0].line == line


@pytest.mark.sampling
@pytest.mark.perf_events
def test_static_program_has_an_unnamed_heap(compiled):
    profile = hwcount.sharing(compiled("false_heap_blocks.c", "-O2", "-static"))
    top = profile.findings[0]
    assert (top.kind, top.object.storage, top.object.allocated_at) == ("false", "heap", None)
    assert any("linked statically" in note for note in profile.notes)
