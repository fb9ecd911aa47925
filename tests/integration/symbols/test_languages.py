"""Data has the names that the programmer gave it, in C++, Rust, Go and Fortran.

Names need no overlap in time between the threads, so only the tests of advice need two free CPUs.
"""

import os
from functools import cache

import numpy as np
import pytest
from support import HWCOUNT, PROGRAMS, marked_lines, need, need_source, run, slow_unless

import hwcount
from hwcount.data.access_ops import WRITE

LANGUAGES = PROGRAMS / "languages"
ROUNDS = 4_000_000
BUILDS = {
    "c++": ("g++", "-g", "-O2", "-pthread", "names.cpp"),
    "c++ -O0": ("g++", "-g", "-O0", "-pthread", "names.cpp"),
    "clang++": ("clang++", "-std=c++17", "-g", "-O2", "-pthread", "names.cpp"),
    "rust": ("rustc", "-g", "-O", "names.rs"),
    "rust debug": ("rustc", "-g", "names.rs"),
    "go": ("go", "build", "names.go"),
    "fortran": ("gfortran", "-g", "-O2", "-fopenmp", "names.f90"),
    "fortran -O0": ("gfortran", "-g", "-O0", "-fopenmp", "names.f90"),
}


def each(pattern, *indices):
    return {pattern.format(index) for index in indices or (0, 1)}


# What the two threads write in each way of each program.
CXX = {
    "wrappers": each("road.lanes.parts_[{}].trucks"),
    "counted": {"strong reference count of server.settings"},
    "members": each("this->births[{}]") | each("this->deaths[{}]"),
    "reference": each("dials[{}].clicks"),
    "captured": each("sums[{}]"),
    "owned_array": each("ticks[{}]"),
    "locked": each("buckets[{}].lock"),
}
RUST = {
    "vector": each("lanes[{}].trucks"),
    "counted": {"strong reference count of settings"},
    "boxed": {"lane.cars", "lane.trucks"},
    "locked": each("totals[{}]"),
    "statics": each("names::TICKS.0[{}]"),
    "chunks": each("sums[{}]"),
    "method": each("self.lanes[{}].cars"),
}
GO = {
    "structs": each("lanes[{}].trucks"),
    "pointers": {"bucket.lock"},
    "fields": {"link.received"},
    "numbers": each("sums[{}]"),
    "global": each("main.shelves[{}].guard"),
}
FORTRAN = {
    "module": each("hits({})"),
    "matrix": each("bins({}, 0)"),
    "local": each("sums({})", 1, 2),
    "dummy": each("grid({} in storage order)", 3, 4),
    "component": each("highway%lanes({})%trucks", 1, 2),
}
QUICK = {
    "c++": ("wrappers", "counted"),
    "rust": ("vector",),
    "go": ("structs",),
    "fortran": ("matrix",),
}


def cases(build, table, *ways):
    return [
        pytest.param(
            build,
            way,
            table[way],
            id=f"{build}-{way}",
            marks=[] if way in QUICK.get(build, ()) else pytest.mark.slow,
        )
        for way in ways or table
    ]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    @cache
    def build(name):
        folder = tmp_path_factory.mktemp("languages")
        compiler, *flags, source = BUILDS[name]
        environment = {"GOCACHE": str(folder / "cache")} | dict(os.environ)
        command = (need(compiler), *flags, "-o", folder / "names", LANGUAGES / source)
        run(*command, cwd=folder, env=environment)
        return folder / "names"

    return build


def recording_of(command, source="timer"):
    return hwcount.sharing(list(map(str, command)), source=source)._view.recording


def written_fields(recording):
    accesses = recording.accesses
    rows = np.flatnonzero(accesses.op & WRITE)
    kinds = np.stack([accesses.address[rows], accesses.code[rows].astype(np.uint64)])
    _, firsts = np.unique(kinds, axis=1, return_index=True)
    return {recording.field(row) for row in rows[firsts]}


@pytest.mark.perf_events
@pytest.mark.parametrize(
    ("build", "way", "fields"),
    [
        *cases("c++", CXX),
        *cases("c++ -O0", CXX, "members", "reference", "owned_array", "locked"),
        *cases("clang++", CXX, "wrappers", "counted", "reference", "owned_array"),
        *cases("rust", RUST),
        *cases("rust debug", RUST, "vector", "boxed", "counted"),
        *cases("go", GO),
        *cases("fortran", FORTRAN),
        *cases("fortran -O0", FORTRAN),
    ],
)
def test_fields(program, build, way, fields):
    rounds = ROUNDS * (
        20 if way in ("numbers", "chunks", "captured", "members", "reference") else 1
    )
    rounds //= 5 if build in ("c++ -O0", "rust debug") else 1
    assert fields <= written_fields(recording_of([program(build), way, rounds]))


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("build", "way", "name", "words"),
    [
        ("c++", "wrappers", "this->parts_", "`struct alignas(64) Lane`"),
        slow_unless(False, "go", "structs", "lanes", "Add `_ [64]byte` at the end of type Lane."),
        slow_unless(False, "rust", "vector", "lanes", "Put #[repr(align(64))] on Lane."),
        slow_unless(False, "fortran", "module", "hits", "hits(8, n)"),
    ],
)
def test_exact_source(program, build, way, name, words):
    source = "emulated" if build == "go" else "translated"
    need_source(source)
    rounds = ROUNDS // 4 if source == "emulated" else ROUNDS
    profile = hwcount.sharing([program(build), way, str(rounds)], source=source)
    assert profile.verdict == "false_sharing", profile
    top = profile.findings[0]
    assert top.object.name in (name, f"{name}[]")
    assert words in top.advice


@pytest.mark.sampling
@pytest.mark.slow
def test_members_of_one_line_are_two_findings(program):
    need_source("translated")
    profile = hwcount.sharing([program("c++"), "members", str(ROUNDS)], source="translated")
    assert {one.object.name for one in profile.findings} == {"this->births", "this->deaths"}
    assert len({one.object.allocated_at for one in profile.findings}) == 1


@pytest.mark.sampling
def test_rust_has_the_users_lines(program):
    top = hwcount.sharing([program("rust"), "counted", str(ROUNDS)]).findings[0]
    source = LANGUAGES / "names.rs"
    assert {access.line for access in top.accesses} <= marked_lines(source, "counted use")
    assert {top.object.allocation[0].line} == marked_lines(source, "counted")
    assert "reference count" in top.advice


@pytest.mark.sampling
@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "words"),
    [("rust", "Put #[repr(align(64))] on Limits."), ("c++", "`struct alignas(64) Limits`")],
)
def test_count_beside_its_payload(program, build, words):
    top = hwcount.sharing([program(build), "payload", str(ROUNDS * 4)]).findings[0]
    assert top.fix.change == "separate_fields"
    assert words in top.advice
    assert [alignment.name for alignment in top.edit.alignments] == ["Limits"]


@pytest.mark.sampling
def test_store_is_named_after_its_target(tmp_path):
    flags = ("-g", "-O2", "-fopenmp", LANGUAGES / "stores.c", "-o", tmp_path / "stores")
    run(*HWCOUNT, "cc", need("gcc"), *flags)
    top = hwcount.sharing([tmp_path / "stores"]).findings[0]
    assert {access.field for access in top.accesses} == each("dice.seeds[{}]")
    assert "aligned_alloc(64, size) and then memset to zero" in top.advice
