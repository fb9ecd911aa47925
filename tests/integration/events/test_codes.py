"""Every code in the event tables, against the vendors' tables and against libpfm4."""

import csv
import json
import lzma
import os
import tarfile
from functools import cache, reduce
from operator import or_

import pytest
from event_codes import codes
from support import PROJECT, missing, python, shared_data, slow_unless

from hwcount.events.codes import GENERIC
from hwcount.events.cores import core_for, core_named, core_names
from hwcount.events.files import shipped_names, shipped_table
from hwcount.kernel.perf import libpfm

# Our name for each core, with that of Intel's file.
INTEL = {
    "haswell": "haswell",
    "haswell-ep": "haswellx",
    "broadwell": "broadwell",
    "broadwell-ep": "broadwellx",
    "broadwell-de": "broadwellde",
    "skylake": "skylake",
    "skylake-sp": "skylakex",
    "cascade-lake": "cascadelakex",
    "ice-lake": "icelake",
    "tiger-lake": "tigerlake",
    "ice-lake-sp": "icelakex",
    "sierra-forest": "sierraforest",
    "sapphire-rapids": "sapphirerapids",
    "emerald-rapids": "emeraldrapids",
    "granite-rapids": "graniterapids",
    "alder-lake-p": "alderlake_goldencove",
    "alder-lake-e": "alderlake_gracemont",
    "meteor-lake-p": "meteorlake_redwoodcove",
    "meteor-lake-e": "meteorlake_crestmont",
    "arrow-lake-p": "arrowlake_lioncove",
    "arrow-lake-e": "arrowlake_skymont",
    "lunar-lake-p": "lunarlake_lioncove",
    "lunar-lake-e": "lunarlake_skymont",
    "arrow-lake-low-power": "arrowlake_crestmont",
}
AMD = {
    "zen2": "amd64_fam17h_zen2",
    "zen3": "amd64_fam19h_zen3",
    "zen4": "amd64_fam19h_zen4",
    "zen5": "amd64_fam1ah_zen5",
}
ARM = ["neoverse-n1", "neoverse-v1", "neoverse-n2", "neoverse-v2"]
LIBPFM = {
    "haswell": "hsw",
    "haswell-ep": "hsw_ep",
    "broadwell": "bdw",
    "broadwell-ep": "bdw_ep",
    "skylake": "skl",
    "skylake-sp": "skx",
    "cascade-lake": "clx",
    "ice-lake": "icl",
    "ice-lake-sp": "icx",
    "sapphire-rapids": "spr",
    "emerald-rapids": "emr",
    "granite-rapids": "gnr",
    "alder-lake-p": "adl_glc",
    "alder-lake-e": "adl_grt",
    "neoverse-n1": "arm_n1",
    "neoverse-v1": "arm_v1",
    "neoverse-n2": "arm_n2",
    "neoverse-v2": "arm_v2",
    **AMD,
}
INTEL_BITS = {
    "EventCode": 0,
    "UMask": 8,
    "EdgeDetect": 18,
    "Invert": 23,
    "CounterMask": 24,
    "UMaskExt": 40,
}


@cache
def archive(name):
    with tarfile.open(shared_data(f"vendor-events/{name}.tar.xz")) as tar:
        return {m.name.rpartition("/")[2]: tar.extractfile(m).read() for m in tar if m.isfile()}


@cache
def our_codes(name):
    core = core_named(name)
    return {native: core.codes[native][:2] for native in core.used_natives() - GENERIC.keys()}


def intel_codes(name):
    def number(event, key):
        return int(str(event.get(key) or 0).split(",")[0], 0)

    by_name = {}
    for event in json.loads(archive("intel-perfmon")[f"{INTEL[name]}_core.json"])["Events"]:
        config = sum(number(event, key) << bit for key, bit in INTEL_BITS.items())
        by_name[event["EventName"]] = (config, number(event, "MSRValue"))
    return by_name


def amd_codes(name):
    with lzma.open(shared_data("vendor-events/amd-zen-events.csv.xz"), "rt") as file:
        known = {
            r["name"]: int(r["config"], 0) for r in csv.DictReader(file) if r["pmu"] == AMD[name]
        }
    by_name = {}
    for native in our_codes(name):
        event, *masks = native.split(":")
        configs = [known[f"{event}:{mask}"] for mask in masks] or [known[event]]
        by_name[native] = (reduce(or_, configs), 0)
    return by_name


def arm_codes(name):
    events = json.loads(archive("arm-data")[f"{name}.json"])["events"]
    return {event.get("name"): (event["code"], 0) for event in events}


def vendor_codes(name):
    if name in INTEL:
        return intel_codes(name)
    return amd_codes(name) if name in AMD else arm_codes(name)


def test_every_core_has_a_vendor_table():
    assert set(core_names()) == {*INTEL, *AMD, *ARM, "generic"}


@pytest.mark.parametrize("name", [*INTEL, *AMD, *ARM])
def test_codes_are_the_vendors(name):
    theirs = vendor_codes(name)
    ours = our_codes(name)
    assert ours == {native: theirs.get(native) for native in ours}


def test_no_code_escapes_that_check():
    checked = {(native, code) for name in core_names() for native, code in our_codes(name).items()}
    for table in map(shipped_table, shipped_names()):
        for layer in (table, *table.core.values()):
            for native, entry in layer.native.items():
                code = (entry, 0) if isinstance(entry, int) else (entry.config, entry.config1)
                assert (native, code) in checked


def test_models_are_those_of_intels_map():
    pmus = {"": "cpu", "Core": "cpu_core", "Atom": "cpu_atom", "LowPower_Atom": "cpu_lowpower"}
    by_file, seen = {f"{file}_core.json": name for name, file in INTEL.items()}, set()
    for row in csv.DictReader(archive("intel-perfmon")["mapfile.csv"].decode().splitlines()):
        if row["EventType"] in ("core", "hybridcore"):
            vendor, family, model, *steppings = row["Family-model"].split("-")
            expected = by_file.get(row["Filename"].rpartition("/")[2], "generic")
            for stepping in steppings[0].strip("[]") if steppings else "1":
                identity = f"{vendor}-{int(family):X}-{model:0>2}-{stepping}"
                assert core_for(identity, pmus[row["Core Role Name"]]).name == expected, row
            seen.add(expected)
    assert seen >= INTEL.keys()


# Each takes a new process, since libpfm4 chooses its PMU once. CI tries one core of each vendor.
QUICK_FOR_LIBPFM = ("skylake", "zen2", "neoverse-n1")


@pytest.mark.parametrize("name", [slow_unless(name in QUICK_FOR_LIBPFM, name) for name in LIBPFM])
def test_codes_are_libpfms(name):
    if not libpfm.installed():
        missing("libpfm4")
    ours = our_codes(name)
    theirs = python(
        """
        import sys
        from hwcount.kernel.perf.libpfm import encode
        print(json.dumps({name: encode(f"{sys.argv[1]}::{name}") for name in sys.argv[2:]}))
        """,
        *(LIBPFM[name], *ours),
        env=os.environ | {"LIBPFM_FORCE_PMU": LIBPFM[name]},
    )
    known = {native: tuple(code[1:3]) for native, code in theirs.items() if code}
    if not known:
        pytest.skip(f"this libpfm4 does not know {LIBPFM[name]}")
    if LIBPFM[name] in ("skl", "skx", "clx"):
        del known["UOPS_RETIRED.STALL_CYCLES"]  # libpfm4 keeps Broadwell's mask; we follow Intel
    assert len(known) > len(ours) / 2
    assert {native: ours[native] for native in known} == known


def test_the_docs_table_is_current():
    from make_preset_table import page

    assert (PROJECT / "docs/reference/presets.md").read_text() == page()


def test_libpfm_names():
    if not libpfm.installed():
        missing("libpfm4")
    assert codes("perf::PERF_COUNT_SW_PAGE_FAULTS") == [[(1, 1, 2, 0)]]
