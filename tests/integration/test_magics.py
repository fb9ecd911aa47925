"""The cell magics, in an IPython shell."""

import subprocess
import sys
import time

import pytest
from html_text import ParsedHtml
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from support import build, python, slow_unless
from traitlets.config import Config
from translated_support import needs_translator

import hwcount

TOUCH = "import mmap\npages = mmap.mmap(-1, 100 * mmap.PAGESIZE)\npages.write(bytes(len(pages)));"


@pytest.fixture(scope="module")
def ipython(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        patch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
        config = Config({"HistoryManager": {"enabled": False}})
        shell = InteractiveShell.instance(config=config, colors="nocolor")
        shell.run_line_magic("load_ext", "hwcount")
        yield shell
        shell.cleanup()
        InteractiveShell.clear_instance()


@pytest.fixture
def shell(ipython):
    """Gives the shell, and afterwards deletes the variables that the test made."""
    before = set(ipython.user_ns)
    yield ipython
    for name in ipython.user_ns.keys() - before:
        del ipython.user_ns[name]


def run(shell, cell):
    with capture_output() as captured:
        return shell.run_cell(cell), captured


def html_shown(captured):
    return ParsedHtml(captured.outputs[0].data["text/html"])


@pytest.mark.perf_events
def test_a_counted_cell_runs_in_the_users_namespace(shell):
    result, captured = run(shell, f"%%hwcount page_faults,TASK_CLOCK -o counts\n{TOUCH}")
    assert result.success and result.result is None
    faults = shell.user_ns["counts"]["PAGE_FAULTS"]
    assert faults >= 100 and "pages" in shell.user_ns
    assert {"PAGE_FAULTS", f"{faults:,}", "TASK_CLOCK"} <= set(html_shown(captured).texts)
    assert "tid" not in html_shown(captured).texts


@needs_translator
def test_a_cell_under_the_model(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    events = python("""
        from IPython.core.interactiveshell import InteractiveShell

        shell = InteractiveShell.instance()
        shell.run_line_magic("load_ext", "hwcount")
        flags = "DP_OPS L1_DCM --source model --cache 16K,4 -o counts"
        shell.run_cell_magic("hwcount", flags, "x = 0.5\\nfor _ in range(1000): x += 0.5")
        print(json.dumps(shell.user_ns["counts"].to_dict()["events"]))
    """)
    assert events[0]["modelled"] and events[0]["value"] == pytest.approx(1000, abs=10)
    assert events[1]["caches"] == [{"size": 16384, "ways": 4}]


@pytest.mark.perf_events
def test_events_and_flags_mix_and_the_last_value_is_the_cells(shell):
    line = "%%hwcount PAGE_FAULTS --per-thread TASK_CLOCK -e CTX_SWITCHES -o counts  # why"
    result, captured = run(shell, f"{line}\nhere = %pwd\n6 * 7")
    assert result.result == 42 and "here" in shell.user_ns
    assert list(shell.user_ns["counts"]) == ["PAGE_FAULTS", "TASK_CLOCK", "CTX_SWITCHES"]
    assert "tid" in html_shown(captured).texts and "tid" in captured.outputs[0].data["text/plain"]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("hwcount --bogus", "usage: %%hwcount"),
        ("hwcount --missing maybe", "invalid choice"),
        ("hwcount 'unclosed", "No closing quotation"),
        ("hwcount -o run.hwc", "VAR.save()"),
        ("hwcount NO_SUCH_EVENT", "NO_SUCH_EVENT"),
        ("hwcount_sharing --confirm", "usage: %%hwcount_sharing"),
        ("hwcount_sharing --source exact", "command"),
        ("hwcount_sharing --line-size 7", "7"),
    ],
)
def test_bad_usage_runs_nothing_and_has_no_traceback(shell, line, complaint):
    result, captured = run(shell, f"%%{line}\nran = True")
    assert not result.success and "ran" not in shell.user_ns
    assert complaint in captured.stderr
    assert "Traceback" not in captured.stdout + captured.stderr


def test_help_lists_the_flags(shell):
    assert "--per-thread" in shell.find_cell_magic("hwcount").__doc__
    assert "--min-share" in shell.find_cell_magic("hwcount_sharing").__doc__


@pytest.mark.perf_events
@pytest.mark.parametrize(
    ("magic", "error"),
    [
        ("hwcount", KeyError),
        ("hwcount", KeyboardInterrupt),
        ("hwcount", hwcount.UsageError),
        ("hwcount_sharing", KeyboardInterrupt),
        slow_unless(False, "hwcount_sharing", KeyError),
        slow_unless(False, "hwcount_sharing", hwcount.UsageError),
    ],
)
def test_a_cell_that_raises_fails_as_usual_and_keeps_its_result(shell, magic, error):
    shell.user_ns["error"] = error
    result, captured = run(shell, f"%%{magic} -o kept\nfirst = 1\nraise error('mine')")
    assert type(result.error_in_exec) is error
    assert "----> 2 raise error('mine')" in captured.stdout
    assert "magics.py" not in captured.stdout
    assert shell.user_ns["kept"].to_dict() and html_shown(captured).texts


@pytest.mark.perf_events
def test_a_syntax_error_measures_nothing(shell):
    result, captured = run(shell, "%%hwcount -o counts\n1 +")
    assert isinstance(result.error_in_exec, SyntaxError)
    assert "counts" not in shell.user_ns and not captured.outputs


@pytest.mark.sampling
def test_findings_name_the_notebooks_arrays(shell, tmp_path):
    source = tmp_path / "bump.c"
    source.write_text("void bump(long *n) { while (__sync_add_and_fetch(n, 1) < 20000000); }")
    shell.user_ns["library"] = str(build(source, tmp_path / "bump.so", "-shared", "-fPIC"))
    cell = """%%hwcount_sharing --min-share 0.05 -o profile
import ctypes, numpy
from concurrent.futures import ThreadPoolExecutor
tallies = numpy.zeros(2, numpy.int64)
with ThreadPoolExecutor(2) as pool:
    list(pool.map(ctypes.CDLL(library).bump, [tallies[:1].ctypes, tallies[1:].ctypes]))
"""
    result, captured = run(shell, cell)
    profile = shell.user_ns["profile"]
    assert result.success and profile.verdict == "false_sharing"
    assert {access.field for access in profile.findings[0].accesses} == {"tallies[0]", "tallies[1]"}
    frame = html_shown(captured).tags["iframe"]
    assert frame["sandbox"] == "allow-scripts" and frame["srcdoc"] == profile.to_html()
    assert profile.to_text() in html_shown(captured).texts


@pytest.mark.perf_events
def test_samples_are_shown_by_function():
    with hwcount.sample("TASK_CLOCK") as sampling:
        end = time.thread_time() + 0.1
        while time.thread_time() < end:
            sum(range(10_000))
    texts = ParsedHtml(sampling._repr_html_()).texts
    assert texts[0].startswith("Samples of TASK_CLOCK")
    assert sampling.by("function")["function"][0] in texts


@pytest.mark.perf_events
def test_a_block_that_has_not_run_is_shown_as_text(shell):
    for block in (hwcount.count(), hwcount.sample("TASK_CLOCK"), hwcount.sharing()):
        with capture_output() as captured:
            data, _ = shell.display_formatter.format(block)
        assert data == {"text/plain": repr(block)} and not captured.stdout + captured.stderr


@pytest.mark.perf_events
def test_counting_in_a_notebook_loads_neither_numpy_nor_pandas():
    script = """
import sys, hwcount
assert "IPython" not in sys.modules and "hwcount.magics" not in sys.modules
from IPython import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
shell.run_line_magic("load_ext", "hwcount")
shell.run_cell_magic("hwcount", "--per-thread", "pass")
hwcount.Regions("PAGE_FAULTS")._repr_html_()
assert not {"numpy", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
