"""The timer source on aarch64, for an ordinary user. A recording made there opens here."""

import pytest
from guest.image import COMPILER
from guest.machine import PARALLEL
from support import CORPUS, LABELS, marked_lines

import hwcount
from hwcount.analysis.classify.reasons import FALSE

pytestmark = [pytest.mark.sampling, pytest.mark.slow]
# An emulator stalls on nothing, and takes interrupts only where a block of code starts. So a
# verdict needs a loop that starts with its access; the others show only what was decoded.
JUDGED = [
    ("false_struct_fields.c", "-O2"),
    ("false_heap_blocks.c", "-O2"),
    ("false_shared_page.c", "-O2"),
    ("true_mutex.c", "-O2"),
    ("clean_padded.c", "-O2"),
    ("clean_forked_private.c", "-O2"),
]
DECODED = [("false_struct_fields.c", "-O0"), ("false_vector_stores.c", "-O2")]
CASES = JUDGED + DECODED
RECORD = """
import sys, hwcount
for name in sys.argv[1:]:
    hwcount.sharing([name]).save(name + ".hwc")
"""


@pytest.fixture(scope="module")
def recordings(guest, compiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("aarch64")
    programs = [folder / f"{name}{level}" for name, level in CASES]
    for program, case in zip(programs, CASES, strict=True):
        program.hardlink_to(compiled(*case, compiler=COMPILER))
    names = " ".join(program.name for program in programs)
    written = guest.run(f"CORPUS_SECONDS=1 python3 -c '{RECORD}' {names}", programs, PARALLEL)
    assert not written["log"]
    for name, content in written.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize(("name", "level"), JUDGED)
def test_verdict(recordings, name, level):
    label, profile = LABELS[name], hwcount.load(recordings / f"{name}{level}.hwc")
    assert (profile.status, profile.verdict) == (0, label["verdict"]), profile
    for top in profile.findings[:1]:
        assert top.object.storage == label["storage"]
        assert {access.field for access in top.accesses} >= set(label.get("fields", []))
        assert {access.line for access in top.accesses} <= marked_lines(CORPUS / name, "contended")
        assert (top.object.allocated_at is not None) == (label["storage"] == "heap")


@pytest.mark.parametrize(("name", "level"), DECODED)
def test_addresses(recordings, name, level):
    profile = hwcount.load(recordings / f"{name}{level}.hwc")
    recording, false = profile._view.recording, profile._view.classes.of_access == FALSE
    assert set(map(recording.field, false.nonzero()[0])) == set(LABELS[name]["fields"])
    assert false.sum() > profile.total / 2
