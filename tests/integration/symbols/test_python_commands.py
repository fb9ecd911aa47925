"""A Python command gets names, and does what it would do alone."""

import json
import os
import sys
import textwrap

import pytest
from support import PROGRAMS, marked_lines, need_source, output_of, run, slow_unless

import hwcount
from hwcount._util.interpreter import FREE_THREADED

pytestmark = pytest.mark.perf_events
RUNTIMES = PROGRAMS / "runtimes"
BARE_PYTHON = os.path.realpath(sys.executable)  # outside any virtual environment
needs_no_gil = pytest.mark.skipif(not FREE_THREADED, reason="it needs a free-threaded Python")
# NumPy releases the GIL as it adds.
PRELUDE = """
import os, sys, time
import numpy as np
def work(array):
    end = time.monotonic() + 0.3
    while time.monotonic() < end:
        array += 1
"""


def profile_of(code, *flags, **options):
    command = [sys.executable, *flags, "-c", PRELUDE + textwrap.dedent(code)]
    return output_of(hwcount.sharing, *command, **options)


def objects(profile):
    return set(profile.by("object")["object"])


@pytest.mark.parametrize(
    ("start", "pythonpath"),
    [
        ("shebang", "site"),
        slow_unless(False, "script", None),
        slow_unless(False, "script", ""),
        slow_unless(False, "module", "site:"),
        slow_unless(False, "-E", "site"),
    ],
)
def test_the_program_sees_no_difference(tmp_path, monkeypatch, start, pythonpath):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "introspect.py"
    script.write_text(f"#!/usr/bin/env {BARE_PYTHON}\n{(RUNTIMES / script.name).read_text()}")
    script.chmod(0o755)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("print('customised', flush=True)")
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
    environment |= {} if pythonpath is None else {"PYTHONPATH": pythonpath}
    command = {
        "script": [BARE_PYTHON, script, "an argument"],
        "module": ["nice", BARE_PYTHON, "-m", "introspect"],
        "shebang": [script],
        "-E": [BARE_PYTHON, "-X", "utf8", "-BE", script],
    }[start]
    alone = run(*command, env=environment, check=False)
    profile, printed = output_of(hwcount.sharing, *command, environment=environment)
    assert "LookupError: the end" in alone.stderr

    def comparable(text):
        return [line.partition(" object at 0x")[0] for line in text.splitlines()]

    assert comparable(printed) == comparable(alone.stdout + alone.stderr)
    assert profile.status == alone.returncode
    assert profile.to_dict()["command"] == list(map(str, command))


def test_numba_and_its_arrays_are_named():
    pytest.importorskip("numba")
    script = RUNTIMES / "tallies.py"
    profile = hwcount.sharing([sys.executable, script])
    (loop,) = marked_lines(script, "loop")
    for table in ("global_table", "local_table"):
        part = profile.filter(object=table)
        busiest = part.by("line").sort_values("samples").iloc[-1]
        assert (busiest["function"], busiest["file"], busiest["line"]) == (
            "tally",
            str(script),
            loop,
        )
        assert f"{table}[1, 1]" in set(part.by("field")["field"])


@pytest.mark.slow
def test_numbas_ufuncs_are_named():
    pytest.importorskip("numba")
    profile, _ = profile_of("""
        import numba
        @numba.vectorize(["f8(f8)"])
        def halve(value):
            return value / 2
        @numba.guvectorize(["void(f8[:], f8[:])"], "(n)->(n)")
        def accumulate(values, sums):
            for index in range(1, len(values)):
                sums[index] = sums[index - 1] + values[index]
        values, results = np.ones((2, 200_000))
        for kernel in (halve, accumulate):
            end = time.monotonic() + 0.2
            while time.monotonic() < end:
                kernel(values, results)
    """)
    assert {"halve", "accumulate"} <= set(profile.by("function")["function"])


@pytest.mark.slow
def test_a_name_does_not_reach_back_to_the_memorys_earlier_use():
    profile, printed = profile_of("""
        def main():
            unnamed = [np.zeros(9000)]
            address = unnamed[0].ctypes.data
            end = time.monotonic() + 0.4
            while time.monotonic() < end:
                unnamed[0] += 1
            unnamed.clear()
            later = np.empty(9000)
            time.sleep(0.2)
            print(later.ctypes.data == address)
        main()
    """)
    assert printed == "True\n"
    assert "later" not in objects(profile)


@pytest.mark.skipif(FREE_THREADED, reason="a running thread's locals cannot be read")
@pytest.mark.slow
def test_watched_arrays_can_be_resized_and_are_freed_at_once():
    profile, printed = profile_of("""
        import weakref
        def main():
            records = np.zeros(9000, [("key", "i8"), ("weights", "f8", 2)])
            work(records["weights"][:, 1])
            records.resize(10)
            gone = weakref.ref(records)
            del records
            print(gone())
        main()
    """)
    assert printed == "None\n"
    assert any(str(name).endswith("]['weights'][1]") for name in profile.by("field")["field"])


@pytest.mark.skipif(FREE_THREADED, reason="the watcher runs beside the program there")
@pytest.mark.slow
def test_a_long_look_does_not_hold_the_programs_locals():
    _, printed = profile_of("""
        globals().update({f"table{number}": np.zeros(2) for number in range(20_000)})
        def main():
            growing = np.zeros(1)
            end = time.monotonic() + 0.5
            while time.monotonic() < end:
                growing.resize(3 - len(growing))
            print("resized")
        main()
    """)
    assert printed == "resized\n"


def test_the_dictionary_from_locals_stays_as_it_was():
    _, printed = profile_of("""
        def train(rate=0.1):
            options = locals()
            weights = np.zeros(9)
            time.sleep(0.2)
            print(list(options))
        train()
    """)
    assert printed == "['rate']\n"


@pytest.mark.slow
def test_a_traced_function_keeps_its_locals():
    _, printed = profile_of("""
        def slow(frame, event, argument):
            time.sleep(0.12 if event == "c_call" else 0)
        def main():
            kept = "kept"
            sys.setprofile(slow)
            len(kept)
            print(kept)
        main()
    """)
    assert printed == "kept\n"


@pytest.mark.parametrize(
    ("flags", "ending", "cause"),
    [
        slow_unless(False, ["-I"], "", "option -I"),
        ([], "os._exit(0)", "did not reach the exit handler"),
        slow_unless(False, [], "os.kill(os.getpid(), 9)", "did not reach the exit handler"),
    ],
)
def test_a_note_says_why_names_are_lost(flags, ending, cause):
    profile, _ = profile_of(f"totals = np.zeros(9000); work(totals); {ending}", *flags)
    assert "totals" not in objects(profile)
    assert [note for note in profile.notes if "have no names" in note and cause in note]


@pytest.mark.slow
def test_only_an_array_that_no_variable_holds_has_the_note():
    profile, _ = profile_of("""
        held, named = [np.zeros(9000)], np.zeros(9000)
        end = time.monotonic() + 0.4
        while time.monotonic() < end:
            held[0] += 1
            named += 1
    """)
    found = profile._view.recording.catalogue.objects
    noted = [one for one in found if "did not see them in a variable" in (one.why_no_site or "")]
    assert noted and not any(one.name for one in noted)
    assert "named" in objects(profile)


@pytest.mark.slow
def test_the_watchers_thread_is_no_part_of_the_run():
    code = "for _ in range(10_000_000): pass"
    profile = hwcount.sharing([sys.executable, "-c", code], frequency=20_000)
    assert profile.to_dict()["threads"] == 1


@pytest.mark.slow
def test_a_python_that_a_shell_starts_has_a_note():
    code = PRELUDE + "work(np.zeros(9000))"
    profile = hwcount.sharing(["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", code])
    assert [note for note in profile.notes if "the command itself" in note]


@pytest.mark.slow
def test_the_exact_source_names_globals():
    need_source("translated")
    code = """
        import threading
        totals = np.zeros((90_000, 2))
        for column in totals.T:
            threading.Thread(target=work, args=(column,)).start()
    """
    profile, _ = profile_of(code, source="translated")
    assert "totals" in objects(profile)
    assert [note for note in profile.notes if "globals of `__main__`" in note]


@needs_no_gil
@pytest.mark.sampling
@pytest.mark.parametrize("how", ["command", "block"])
def test_a_contended_reference_count(how):
    script = RUNTIMES / "shared_rate.py"
    if how == "block":
        report = json.loads(run(sys.executable, script, how).stdout)
    else:
        report = hwcount.sharing([sys.executable, script]).to_dict()
    (finding,) = [one for one in report["findings"] if one["object"]["name"] == "common.rate"]
    assert (finding["kind"], finding["object"]["type"]) == ("true", "float")
    busiest = next(access for access in finding["accesses"] if access["op"] == "update")
    assert busiest["field"] == "common.rate.refcount"
    assert (busiest["file"], {busiest["line"]}) == (str(script), marked_lines(script, "reads"))
    assert "reference count" in finding["advice"] and "local variable" in finding["advice"]
