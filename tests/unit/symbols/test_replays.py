"""Saved samples give exactly the addresses and names that the programs' sources call for."""

import logging
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from replaying import HAS_ICED, NAMES, Replay
from support import slow_unless
from synthetic import analysed

from hwcount.data.access_ops import READ, UPDATE, WRITE
from hwcount.data.code import users_frame

MAIN_STACK = "stack of the main thread"


class Row(NamedTuple):
    """This is a kind of access. Its offset counts from what `Replayed.start_of` gives."""

    object: str
    field: str
    offset: int
    size: int
    op: int
    function: str
    line: int


def stats():
    return {
        Row("stats", "stats[0].hits", 0, 8, UPDATE, "worker", 16),
        Row("stats", "stats[1].hits", 16, 8, UPDATE, "worker", 16),
    }


def jobs(where, first="job->total", second="job->total"):
    return {
        Row(where, first, 8, 8, UPDATE, "through_pointer", 27),
        Row(where, second, 24, 8, UPDATE, "through_pointer", 27),
    }


def part(*ops):
    rows = {Row("part", "part", 0, 8, READ, "through_global", 33)}
    for op in ops:
        rows.add(Row("part from fields.c:78", "part[0]", 0, 8, op, "through_global", 33))
        rows.add(Row("part from fields.c:78", "part[1]", 8, 8, op, "through_global", 33))
    return rows


def chain():
    tally = "pool.tally from fields.c:81"
    return {
        Row(MAIN_STACK, "pool->tally", 8, 8, READ, "count_hits", 39),
        Row(MAIN_STACK, "pool->tally", 8, 8, READ, "count_misses", 45),
        Row(tally, "pool->tally->hits", 0, 8, UPDATE, "count_hits", 39),
        Row(tally, "pool->tally->misses", 8, 8, UPDATE, "count_misses", 45),
    }


def sums(*ops):
    rows = set()
    for op in ops:
        rows.add(Row(MAIN_STACK, "sums[0]", 0, 8, op, "in_parallel_region", 66))
        rows.add(Row(MAIN_STACK, "sums[1]", 8, 8, op, "in_parallel_region", 66))
    return rows


def cast():
    return {
        Row("heap from fields.c:84", "+0x0", 0, 8, UPDATE, "through_cast", 50),
        Row("heap from fields.c:84", "+0x8", 8, 8, UPDATE, "through_cast", 50),
    }


def workers():
    where = "workers from fields.cpp:18"
    return {
        Row(where, "workers[0].done", 0, 8, UPDATE, "Worker::run()", 13),
        Row(where, "workers[1].done", 8, 8, UPDATE, "Worker::run()", 13),
    }


def fortran_part():
    return {
        Row("sums from fields.f90:28", "part(1)", 0, 8, UPDATE, "summing::accumulate", 16),
        Row("sums from fields.f90:28", "part(2)", 8, 8, UPDATE, "summing::accumulate", 16),
    }


JOBS = "jobs from fields.c:72"
EXPECTED = {
    "globals-O0.run": stats(),
    "globals-O2.run": stats(),
    "c-O0.heap": jobs(JOBS),
    "c-O2.heap": jobs(JOBS),
    "c-O0.stack": jobs(MAIN_STACK),
    "c-O2.stack": jobs(MAIN_STACK),
    # Unoptimised code works an element's address out twice, so its load and store stay apart.
    "c-O0.index": part(READ, WRITE),
    "c-O2.index": part(UPDATE),
    "c-O0.chain": chain(),
    "c-O2.chain": chain(),
    "c-O0.openmp": sums(READ, WRITE),
    "c-O2.openmp": sums(UPDATE),
    "c-O0.cast": cast(),
    "c-O2.cast": cast(),
    "clang-O0.heap": jobs(JOBS),
    # Optimising, clang gives `job` no location. The allocation's variable then names it.
    "clang-O2.heap": jobs(JOBS, "jobs[0].total", "jobs[1].total"),
    "cxx-O0.run": workers(),
    "cxx-O2.run": workers(),
    "fortran-O2.run": fortran_part(),
}


class Replayed:
    def __init__(self, replay):
        self.replay = replay
        self.recording = replay.recording()

    @cache  # noqa: B019
    def _address_of_global(self, name):
        with self.replay.program.open("rb") as file:
            (symbol,) = ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name(name)
        mapping = next(filter(self.replay.is_program, self.replay.mappings))
        return mapping.start - mapping.offset + symbol["st_value"]

    def start_of(self, found, address):
        """Returns where an object starts, by the saved facts and not by the code under test."""
        if found.storage == "global":
            return self._address_of_global(found.name)
        if found.storage == "heap":
            heap = self.replay.saved["heap_observations"]
            blocks = set(zip(heap["address"], heap["size"], strict=True))
            (start,) = {start for start, size in blocks if start <= address < start + size}
            return start
        return address - address % 64  # the programs align what they share on a stack

    def row(self, access):
        """Returns None for a loop's counter or another temporary in a thread's own frame."""
        recording, accesses = self.recording, self.recording.accesses
        found, field = recording.object_of(access), recording.field(access)
        if found.storage == "stack" and field in (None, "i"):
            return None
        frames = recording.catalogue.code[accesses.code[access]].frames
        frame = frames[users_frame(frames)]
        address = int(accesses.address[access])
        offset = address - self.start_of(found, address)
        size, op = int(accesses.size[access]), int(accesses.op[access])
        return Row(found.title, field, offset, size, op, frame.function, frame.line)

    def threads_by_row(self):
        threads = defaultdict(set)
        for access, sample in enumerate(self.recording.accesses.sample):
            if row := self.row(access):
                threads[row].add(int(self.recording.samples.thread[sample]))
        return threads


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("replays")


@pytest.fixture(scope="module")
def replayed(folder):
    return cache(lambda name: Replayed(Replay(name, folder)))


@pytest.mark.parametrize("name", NAMES)
def test_accesses_and_their_names(replayed, name):
    threads_by_row = replayed(name).threads_by_row()
    assert set(threads_by_row) == EXPECTED[name]
    # No two threads write the same bytes in any of the programs.
    assert all(len(threads) == 1 for row, threads in threads_by_row.items() if row.op & WRITE)


@pytest.mark.parametrize("name", NAMES)
def test_nearly_every_sample_is_understood(replayed, name):
    assert replayed(name).recording.samples.understood.mean() > 0.95


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("c-O2.heap", "`_Alignas(64) int id;`, and allocate with aligned_alloc"),
        ("c-O0.stack", "Begin struct job with `_Alignas(64) int id;`."),
        ("c-O0.index", "struct padded { _Alignas(64) long int value; }"),
        ("c-O2.chain", "`_Alignas(64) long int misses;`"),
        ("c-O2.openmp", "Give sums elements of"),
        ("c-O2.cast", "`_Alignas(64)`"),
        ("cxx-O2.run", "`struct alignas(64) Worker`"),
        ("fortran-O2.run", "part(8, n), and use part(1, i)"),
    ],
)
def test_types_lead_to_the_right_advice(replayed, name, words):
    profile = analysed(replayed(name).recording)
    assert profile.verdict == "false_sharing"
    assert words in profile.findings[0].advice


@pytest.mark.parametrize(
    ("name", "file", "variable", "type_name"),
    [
        ("globals-O2.run", "false_struct_fields.c", "stats", "struct tally[4]"),
        ("clang-O2.heap", "fields.c", "jobs", "struct job[4]"),
    ],
)
def test_file_and_type(replayed, name, file, variable, type_name):
    top = analysed(replayed(name).recording).findings[0]
    assert top.accesses[0].file == f"/replay/{file}"
    assert (top.object.name, top.object.type) == (variable, type_name)


@pytest.mark.parametrize("name", ["c-O2.chain", "cxx-O2.run", "fortran-O2.run"])
def test_sound_program_shows_no_damage(folder, caplog, name):
    """A wrong call to a parser looks like damage, and is found only so."""
    caplog.set_level(logging.DEBUG, "hwcount")
    assert Replay(name, folder).recording().catalogue.run.notes == []
    assert not caplog.records, caplog.text


@pytest.mark.skipif(not HAS_ICED, reason="iced-x86, the usual x86-64 decoder, is not installed")
@pytest.mark.parametrize("name", [slow_unless(name.endswith(".run"), name) for name in NAMES])
def test_both_decoders_recover_the_same_accesses(folder, name):
    replay = Replay(name, folder)
    usual, other = replay.capture(), replay.capture(with_capstone=True)
    np.testing.assert_equal(other.accesses.columns(), usual.accesses.columns())
    np.testing.assert_equal(other.samples.columns(), usual.samples.columns())
