"""Which source a request gets, and what its notes say. No event is opened."""

import errno
import sys

import pytest
from support import run

import hwcount
from hwcount import defaults
from hwcount.sources import choose
from hwcount.sources.base import SourceRequest
from hwcount.sources.exact import runner, translated
from hwcount.sources.live import hardware, hardware_events, timer

PLAIN, REBUILT = ["plain"], ["rebuilt"]
DECLINED = {"static": "static is linked statically"}
P_CORE_LOADS = (4, 0x1CD)


@pytest.fixture(autouse=True)
def _permissive_machine(fake_machine, monkeypatch):
    """It has no PMU until a test gives it one. Every event opens, and every self-test passes."""
    fake_machine("no-pmu")
    for module in (hardware_events, timer):
        monkeypatch.setattr(module, "open_error", lambda *_: None)
    monkeypatch.setattr(hardware, "self_test", lambda sampler, cpus: {P_CORE_LOADS: 50})
    monkeypatch.setattr(hardware, "cpuset_of", lambda pid: {0})
    for module in (choose, runner):
        monkeypatch.setattr(module, "is_instrumented", lambda name: [name] == REBUILT)
    for module in (choose, translated):
        monkeypatch.setattr(module, "why_not_translated", DECLINED.get)


@pytest.fixture
def denied_timer(monkeypatch):
    monkeypatch.setattr(timer, "open_error", lambda *_: OSError(errno.ENOSYS, "refused"))


@pytest.fixture
def failing_pmu(fake_machine, monkeypatch):
    def fail(sampler, cpus):
        raise hwcount.SourceUnavailable("its test failed")

    fake_machine("coffee-lake")
    monkeypatch.setattr(hardware, "self_test", fail)


def chosen(source="auto", command=PLAIN, **options):
    return choose.choose_source(SourceRequest(source, command, **options))


def test_the_command_line_offers_every_source_in_the_table():
    assert tuple(choose.SOURCE_TABLE) == defaults.SOURCES


def test_the_names_are_known_without_numpy():
    code = "import sys, hwcount.defaults; print('numpy' in sys.modules)"
    assert run(sys.executable, "-c", code).stdout == "False\n"


@pytest.mark.parametrize(
    ("source", "command", "options", "expected"),
    [
        ("auto", PLAIN, {}, "timer"),
        ("auto", None, {}, "timer"),
        ("auto", REBUILT, {}, "compiled"),
        ("auto", PLAIN, {"cache": "32K,8"}, "translated"),
        ("exact", PLAIN, {}, "translated"),
        ("exact", ["static"], {}, "emulated"),
        ("emulated", PLAIN, {}, "emulated"),
        ("exact", REBUILT, {}, "compiled"),
        ("compiled", PLAIN, {}, "compiled"),  # it may be a script, or load a rebuilt library
        ("timer", REBUILT, {}, "timer"),
        ("signal", None, {}, "signal"),
    ],
)
def test_without_a_pmu(source, command, options, expected):
    assert chosen(source, command, **options).name == expected


@pytest.mark.parametrize(
    ("machine", "kind"), [("coffee-lake", "pebs"), ("zen4", "ibs"), ("neoverse-n1", "spe")]
)
def test_with_a_pmu(fake_machine, machine, kind):
    fake_machine(machine)
    assert {chosen(source).name for source in ("auto", "hardware", kind)} == {kind}
    assert not chosen().capabilities.undercounts_loads  # the self-test has measured that
    assert chosen(command=REBUILT).name == "compiled"


@pytest.mark.parametrize(("cpuset", "undercounts"), [({0, 1}, False), ({0, 2}, True)])
def test_loads_are_undercounted_unless_each_event_in_use_has_a_factor(
    fake_machine, monkeypatch, cpuset, undercounts
):
    fake_machine("lunar-lake")
    monkeypatch.setattr(hardware, "cpuset_of", lambda pid: cpuset)
    assert chosen().capabilities.undercounts_loads == undercounts


def test_a_failed_self_test_leaves_the_loads_undercounted(failing_pmu):
    assert chosen("hardware").capabilities.undercounts_loads


def test_another_vendors_hardware_is_unavailable(fake_machine):
    fake_machine("zen4")
    with pytest.raises(hwcount.SourceUnavailable, match="samples with ibs, not pebs"):
        chosen("pebs")


def test_a_missing_pmu_gets_no_note():
    assert chosen().sampler.notes == ()
    with pytest.raises(hwcount.SourceUnavailable, match="no hardware PMU"):
        chosen("hardware")


def test_a_pmu_that_cannot_sample_addresses_gets_a_note(fake_machine):
    fake_machine("unknown-intel")
    (note,) = chosen().sampler.notes
    assert "The timer source was used" in note and "no PEBS, IBS or SPE" in note


def test_auto_passes_over_a_pmu_that_fails_its_test(failing_pmu):
    source = chosen()
    assert source.name == "timer" and "its test failed" in source.sampler.notes[0]


@pytest.mark.parametrize("step", ["hardware_sampler", "self_test"])
def test_auto_passes_over_a_fault_in_the_hardware_source(fake_machine, monkeypatch, caplog, step):
    fake_machine("coffee-lake")
    monkeypatch.setattr(hardware, step, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        chosen()
    monkeypatch.delenv("HWCOUNT_STRICT")
    source = chosen()
    assert source.name == "timer" and "ZeroDivisionError at test_choose" in source.sampler.notes[0]
    assert "Traceback" in caplog.text


def test_a_pmu_that_was_asked_for_is_used_with_a_doubt(failing_pmu):
    source = chosen("hardware")
    assert source.name == "pebs" and "its test failed" in source.sampler.doubts[0].message


def test_the_signal_source_stands_in_for_a_denied_timer(denied_timer):
    source = chosen()
    assert source.name == "signal" and "no perf_event_open" in source.sampler.notes[0]


def test_the_signal_source_does_not_stand_in_when_attaching(denied_timer):
    assert chosen(command=None, pid=1).name == "timer"


@pytest.mark.parametrize("source", ["auto", "timer", "signal"])
def test_a_clock_says_that_it_ignores_the_latency(source):
    (note,) = chosen(source, min_latency=50).sampler.notes
    assert "--min-latency was ignored" in note


@pytest.mark.parametrize(
    ("source", "command", "options", "words"),
    [
        ("psychic", PLAIN, {}, "must be one of auto, hardware"),
        ("exact", None, {}, "exact source must start the program"),
        ("compiled", None, {"pid": 1}, "exact source must start the program"),
        ("auto", None, {"cache": "32K,8"}, "exact source must start the program"),
        ("emulated", REBUILT, {}, "use --source compiled"),
        ("translated", REBUILT, {}, "use --source compiled"),
        ("timer", PLAIN, {"cache": "32K,8"}, "models a cache, not timer"),
        ("signal", PLAIN, {"cache": "32K,8"}, "models a cache, not signal"),
        ("pebs", PLAIN, {"cache": "32K,8"}, "models a cache, not pebs"),
        ("auto", PLAIN, {"cache": "33K,7"}, "whole number of sets"),
        ("auto", PLAIN, {"cache": "big"}, "SIZE,WAYS"),
        ("auto", PLAIN, {"min_latency": -1}, "minimum latency"),
        ("auto", PLAIN, {"frequency": 0}, "frequency must be"),
    ],
)
def test_misuse(source, command, options, words):
    with pytest.raises(hwcount.UsageError, match=words):
        chosen(source, command, **options)


@pytest.mark.parametrize(
    ("source", "expected"), [("signal", "signal"), ("pebs", "timer"), ("emulated", "timer")]
)
def test_confirming_samples_by_a_clock(source, expected):
    request = SourceRequest(source, PLAIN, cache="32K,8")
    assert choose.choose_confirm_source(request).name == expected
