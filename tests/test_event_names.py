"""Spellings, tables and kinds of machine."""

import errno
import json
import os

import pytest
from support import cli, missing

import hwcount
from hwcount.counting import plan as plans
from hwcount.counting import probe as trials
from hwcount.counting import tally
from hwcount.events import cores
from hwcount.events.host import core_kinds
from hwcount.events.names import resolve
from hwcount.kernel.perf import libpfm
from hwcount.kernel.perf.attr import Flag
from hwcount.kernel.perf.counters import Reading
from hwcount.kernel.perf.refusals import explain_refusal

TABLE = """\
[native]
"MY.EVENT" = 0x1234

[preset]
FAULTS_TWICE = { means = "Twice the faults", exact = "2 * PAGE_FAULTS" }
L1_DCM = { approximate = "MY.EVENT - TOT_INS", caveat = "made up" }
"""


@pytest.fixture(autouse=True)
def own_tables(monkeypatch):
    monkeypatch.setattr(cores, "_loaded", [])
    monkeypatch.setattr(trials, "_passed", {})


@pytest.fixture
def all_cpus(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2, 3})


def codes(name, **options):
    parts = resolve(name, **options).parts
    return [[(f, n.attr.type, n.attr.config, n.attr.config1) for f, n in part] for part in parts]


@pytest.mark.parametrize(
    ("machine", "tables"),
    [
        ("skylake-sp", ["skylake-sp"]),
        ("cascade-lake", ["cascade-lake"]),
        ("alder-lake", ["alder-lake-p", "alder-lake-e"]),
        ("zen3", ["zen3"]),
        ("zen4", ["zen4"]),
        ("cobalt", ["neoverse-n2"]),
        *((name, ["generic"]) for name in ("zen1", "zen6", "unknown-intel", "ampere-one")),
    ],
)
def test_a_cpu_gets_its_own_table_or_the_generic_one(fake_machine, all_cpus, machine, tables):
    fake_machine(machine)
    assert [kind.core.name for kind in core_kinds()] == tables


@pytest.mark.parametrize(
    ("spelling", "code"),
    [
        *((s, (4, 0x151, 0)) for s in ("L1_DCM", "PAPI_L1_DCM", "papi_l1_dcm", " L1 DCM ")),
        ("l1d.replacement", (4, 0x151, 0)),
        ("r151", (4, 0x151, 0)),
        ("cpu/event=0x51,umask=1/", (4, 0x151, 0)),
        ("cpu/event=0x0e,umask=0x01,inv,cmask=1/u", (4, 0x180010E, 0)),
        ("mem-loads", (4, 0x1CD, 3)),
        ("cpu/mem-loads,ldlat=30/", (4, 0x1CD, 30)),
        ("cycles", (0, 0, 0)),
        ("LLC-load-misses", (3, 0x10002, 0)),
        ("minor-faults", (1, 5, 0)),
    ],
)
def test_spellings(fake_machine, spelling, code):
    fake_machine("cascade-lake")
    assert codes(spelling) == [[(1, *code)]]


def test_transfers_include_stores_and_the_other_socket(fake_machine):
    fake_machine("cascade-lake")
    offcore = [(1, 4, 0x1B7, 0x10003C0002), (1, 4, 0x1B7, 0x103FC00002)]
    assert sorted(*codes("cache-line transfers")) == [*offcore, (1, 4, 0x4D2, 0), (1, 4, 0x4D3, 0)]


def test_a_field_can_lie_in_two_places(fake_machine):
    fake_machine("zen4")
    assert codes("cpu/event=0x120,umask=1/") == [[(1, 4, 0x100000120, 0)]]


@pytest.mark.parametrize(
    ("spelling", "kernel", "excluded"),
    [
        ("TOT_INS", False, Flag.EXCLUDE_KERNEL | Flag.EXCLUDE_HV),
        ("TOT_INS", True, 0),
        ("TOT_INS:k", False, Flag.EXCLUDE_USER),
        ("CTX_SWITCHES", False, 0),
    ],
)
def test_modes(fake_machine, spelling, kernel, excluded):
    fake_machine("zen4")
    assert resolve(spelling, kernel).parts[0][0][1].attr.flags == excluded


@pytest.mark.parametrize(
    ("spelling", "words"),
    [
        ("L1_DMC", "did you mean L1_DCM"),
        ("instrutions", "instructions"),
        ("cpu/evnt=1/", "no term 'evnt'"),
        ("cpu/event=0x1000/", "does not fit"),
        ("cpu/event=x/", "needs a number"),
        ("", "no event called"),
    ],
)
def test_mistakes(fake_machine, spelling, words):
    fake_machine("coffee-lake")
    with pytest.raises(hwcount.UnknownEvent, match=words):
        hwcount.count(spelling, missing="skip")


def test_libpfm_names():
    if not libpfm.installed():
        missing("libpfm4")
    assert codes("perf::PERF_COUNT_SW_PAGE_FAULTS") == [[(1, 1, 2, 0)]]


def test_hybrid_opens_one_event_for_each_kind_of_core(fake_machine, all_cpus):
    fake_machine("alder-lake")
    assert codes("HITM") == [[(1, 4, 0x4D2, 0)], [(1, 10, 0x20D1, 0)]]
    assert codes("cycles") == [[(1, 0, 4 << 32, 0)], [(1, 0, 10 << 32, 0)]]
    assert codes("PAGE_FAULTS") == [[(1, 1, 2, 0)]]


def test_hybrid_refuses_what_one_kind_cannot_count(fake_machine, all_cpus, monkeypatch):
    fake_machine("lunar-lake")
    assert "taskset -c 0-1" in resolve("HITM").absent
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1})
    assert codes("HITM") == [[(1, 4, 0x4D2, 0)]]


def plan_with_counters(monkeypatch, counters, *names):
    def trial(group):
        return trials.ProbeResult("too many" if len(group) > counters else None, counted=True)

    monkeypatch.setattr(plans, "try_group", trial)
    return plans.make_plan(names, "raise", False)


def test_hybrid_counts_are_added_or_else_scaled(fake_machine, all_cpus, monkeypatch):
    fake_machine("alder-lake")
    plan = plan_with_counters(monkeypatch, 4, "TOT_INS")
    for atom, expected in [((30, 100, 25), (130, 1)), ((0, 100, 0), (133, 0.75))]:
        (count,) = tally.event_counts(plan, [Reading(100, 100, 75), Reading(*atom)])
        assert (count.value, count.coverage) == expected


def test_a_formula_stays_in_one_group(fake_machine, monkeypatch):
    fake_machine("coffee-lake")
    plan = plan_with_counters(
        monkeypatch, 4, "TOT_CYC", "TOT_INS", "DP_OPS", "PAGE_FAULTS", "VEC_DP"
    )
    assert [len(group) for group in plan.groups] == [2, 3, 1]
    assert {place for _, place in plan.sums["DP_OPS"][0]} == {2, 3, 4}
    assert "do not fit" in plan_with_counters(monkeypatch, 2, "DP_OPS").notes[0]


def test_multiplexed_and_never_run(fake_machine, monkeypatch):
    fake_machine("coffee-lake")
    plan = plan_with_counters(monkeypatch, 1, "TOT_CYC", "TOT_INS")
    half, never = tally.event_counts(plan, [Reading(50, 100, 25), Reading(0, 100, 0)])
    assert (half.value, half.raw, half.coverage, half.missing) == (200, 50, 0.25, None)
    assert (never.value, never.raw) == (None, None)
    assert "never got a turn" in never.missing


@pytest.mark.parametrize(
    ("code", "settings", "kernel_mode", "words"),
    [
        (errno.EACCES, {"paranoid": 2}, True, "perf_event_paranoid=1"),
        (errno.EACCES, {"paranoid": 3}, False, r"3 \(Debian.*perf_event_paranoid=2"),
        (errno.EACCES, {"paranoid": 4, "seccomp": 2}, False, r"4 \(Ubuntu.*paranoid=2"),
        (errno.EPERM, {"paranoid": 4, "seccomp": 2}, False, "seccomp.*--cap-add PERFMON"),
        (errno.EACCES, {"paranoid": 1}, False, "SELinux"),
        (errno.EMFILE, {}, False, "ulimit -n"),
    ],
)
def test_refusals_are_told_apart(fake_machine, code, settings, kernel_mode, words):
    fake_machine("zen4", **settings)
    with pytest.raises(hwcount.Error, match=words):
        raise hwcount.Error(explain_refusal(OSError(code, ""), None, kernel_mode))


def test_machine_description(fake_machine, all_cpus):
    fake_machine("alder-lake")
    found = hwcount.machine()
    assert (found.cpus, found.cores, found.sockets, found.nodes) == (4, 2, 1, None)
    assert [(c.level, c.kind, c.size, c.ways, c.shared_by, c.count) for c in found.caches] == [
        (1, "data", 48 << 10, 12, 2, 2)
    ]


@pytest.mark.parametrize("text", [TABLE, "\ufeff" + TABLE.replace("\n", "\r\n")])
def test_own_table(fake_machine, tmp_path, text):
    fake_machine("zen4")
    (tmp_path / "mine.toml").write_bytes(text.encode())
    hwcount.load_events(tmp_path / "mine.toml")
    assert codes("faults twice") == [[(2, 1, 2, 0)]]
    assert codes("L1_DCM") == [[(1, 4, 0x1234, 0), (-1, 4, 0xC0, 0)]]
    assert resolve("L1_TCM").caveats == ("made up",)


def test_own_table_for_an_unknown_cpu(fake_machine, tmp_path, monkeypatch):
    fake_machine("zen6")
    core = '[core.next]\nmatch = ["AuthenticAMD-1A-5?"]\nnative.X = 7\npreset.HITM.exact = "X"'
    (tmp_path / "next.toml").write_text(f'extends = ["generic"]\n{core}')
    monkeypatch.setenv("HWCOUNT_EVENTS", str(tmp_path / "next.toml"))
    assert (codes("HITM"), codes("TOT_INS")) == ([[(1, 4, 7, 0)]], [[(1, 0, 1, 0)]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[preset", "not a valid event table"),
        ('[preset]\nA.exact = "NOPE"', "A uses NOPE"),
        ('[preset]\nA.exact = "B"\nB.exact = "A"', "never ends"),
        ('[preset]\nA.exact = "TOT_INS / 2"', "write one like"),
        ('[preset]\nA.approximate = "TOT_INS"', "preset A.*go together"),
        ('[preset]\nA.exakt = "TOT_INS"', "preset A.*exakt"),
        ("[native]\nA = -1", ">= 0"),
        ('extends = ["nope"]', "no table 'nope'"),
        ("#" * (1 << 21), "1 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_table_is_refused_and_not_kept(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(hwcount.TableError, match=words) as caught:
        hwcount.load_events(tmp_path / "bad.toml")
    assert "bad.toml" in str(caught.value)
    assert resolve("PAGE_FAULTS").parts


def test_events_verb():
    document = json.loads(cli("events", "--cpu", "Zen 3", "--json", "-").stdout)
    rows = {row["name"]: row for row in document["events"]}
    assert (rows["HITM"]["quality"], rows["HITM"]["available"]) == ("absent", None)
    assert "CL_XFER" in rows["HITM"]["reason"]
    assert "within one" in rows["CL_XFER"]["caveat"]
    refused = cli("events", "--cpu", "zen9")
    assert (refused.returncode, "zen5" in refused.stderr) == (2, True)
