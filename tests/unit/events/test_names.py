"""Events' spellings, on made-up machines."""

import json
import os

import pytest
from event_codes import codes
from support import cli_in_process

import hwcount
from hwcount.events.host import core_kinds
from hwcount.events.names import resolve
from hwcount.kernel.perf.attr import Flag


@pytest.fixture
def all_cpus(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2, 3})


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
    assert resolve(spelling, kernel).natives()[0].attr.flags == excluded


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


def test_events_verb():
    document = json.loads(cli_in_process("events", "--cpu", "Zen 3", "--json", "-").stdout)
    rows = {row["name"]: row for row in document["events"]}
    assert (rows["HITM"]["quality"], rows["HITM"]["available"]) == ("absent", None)
    assert "CL_XFER" in rows["HITM"]["reason"]
    assert "within one" in rows["CL_XFER"]["caveat"]
    refused = cli_in_process("events", "--cpu", "zen9")
    assert (refused.returncode, "zen5" in refused.stderr) == (2, True)
