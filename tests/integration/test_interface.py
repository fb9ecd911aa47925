"""The public names, flags and JSON keys. interface.toml may gain entries, and never lose one."""

import argparse
import dataclasses
import inspect
import json
import re
import shutil
import tomllib

import pytest
from support import TESTS, cli_in_process
from synthetic_waits import often, profile_of, with_pauses

import hwcount
from hwcount.checking.report import CheckReport
from hwcount.checking.results import CountCheck, SourceCheck
from hwcount.cli import _parser
from hwcount.counting.model.caches import ModelledCache
from hwcount.counting.places import PlaceRow, Places
from hwcount.counting.tally import EventCount, Tally

RECORDINGS = TESTS / "recordings/1"
PINNED = tomllib.loads((TESTS / "interface.toml").read_text())


def parameters(function):
    """With a positional one's place, and whether one may be left out."""
    own = inspect.signature(function).parameters.values()
    return {
        f"{'' if p.kind == p.KEYWORD_ONLY else f'{place}:'}{p.name}{'=' * (p.default != p.empty)}"
        for place, p in enumerate(own)
        if p.name != "self"
    }


def python_names():
    for name in hwcount.__all__:
        yield name
        thing = getattr(hwcount, name)
        if inspect.isfunction(thing):
            yield from (f"{name}({one})" for one in parameters(thing))
            continue
        if name in ("EventSet", "Regions"):  # users make no others themselves
            yield from (f"{name}({one})" for one in parameters(thing.__init__))
        if dataclasses.is_dataclass(thing):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))
        for base in (base for base in thing.__mro__ if base.__module__.startswith("hwcount")):
            for member, value in vars(base).items():
                if not member.startswith("_"):
                    yield f"{name}.{member}"
                    if inspect.isfunction(value):
                        yield from (f"{name}.{member}({one})" for one in parameters(value))


def flags():
    (verbs,) = (a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction))
    for verb, parser in verbs.choices.items():
        for action in parser._actions:
            for flag in action.option_strings:
                yield f"{verb}:{flag}"
                yield from (f"{verb}:{flag}={choice}" for choice in action.choices or ())


def keys(value, path=""):
    """Events' names, which are in capitals, are data, as are regions' and kernels'.
    Some machines list no caches."""
    if isinstance(value, list):
        return {key for item in value for key in keys(item, path)}
    if not isinstance(value, dict):
        return set()
    named = {f"{path}.{key}": item for key, item in value.items() if key.islower()}
    if path.endswith((".expectations", "job.spread", ".caches")):
        return set()
    return {*named, *(key for own, item in named.items() for key in keys(item, own))}


def check_keys():
    """A real check takes seconds. The names of caps and sysctls are data."""
    document = CheckReport([CountCheck("", "")], [SourceCheck("", "", "")]).to_dict()
    return {key for key in keys(document, "doctor") if not re.search(r"\.(caps|sysctls)\.", key)}


def modelled_counts():
    """The model does not run on every machine."""
    caches = [ModelledCache(32768, 8)]
    event = EventCount("L1_DCM", 1, 1, 1.0, None, "exact", None, None, True, caches)
    places = Places("line", [PlaceRow("main", "a.c", 1, "a.out", {"L1_DCM": 1})])
    return hwcount.Counts(Tally(1.0, [event], [], [], by=places))


def json_keys(tmp_path):
    def of(name, *arguments):
        return keys(json.loads(cli_in_process(*arguments, "--json=-").stdout), name)

    def twice(name):
        return [shutil.copy(RECORDINGS / name, tmp_path / f"{n}{name}") for n in range(2)]

    for source in ("timer", "compiled", "pebs"):
        yield from keys(hwcount.load(RECORDINGS / f"{source}.hwc").to_dict("line"), "sharing")
    yield from keys(profile_of(with_pauses("pthread_mutex_lock", often(6))).to_dict(), "sharing")
    yield from of("stat", "report", RECORDINGS / "counts.hwc")
    yield from keys(modelled_counts().to_dict(), "stat")
    yield from of("job", "report", *twice("timer.hwc"))
    yield from of("job", "report", *twice("counts.hwc"))
    yield from of("diff", "diff", RECORDINGS / "timer.hwc", RECORDINGS / "signal.hwc")
    yield from of("diff", "diff", *twice("counts.hwc"))
    waits = profile_of(with_pauses("pthread_mutex_lock", often(6)))
    yield from keys(hwcount.diff(waits, waits).to_dict(), "diff")
    (tmp_path / "base.toml").touch()
    yield from of(
        "sharing", "report", RECORDINGS / "timer.hwc", "--baseline", tmp_path / "base.toml"
    )
    yield from of("events", "events")
    yield from of("doctor", "doctor")
    yield from check_keys()
    yield from of(
        "suite", "suite", "-k", "atomic", "--threads=1", "--repeats=1", "--count-source=model"
    )


def columns():
    for source in ("timer", "compiled", "pebs"):
        profile = hwcount.load(RECORDINGS / f"{source}.hwc")
        for table in ("samples", "instructions", "timeline", "waiting"):
            yield from (f"{table}.{column}" for column in getattr(profile, table))
    counts = hwcount.load(RECORDINGS / "counts.hwc")
    yield from (f"counts.{column}" for column in counts.to_frame())
    places = modelled_counts().by("line")
    yield from (f"counts_by.{column}" for column in places if column.islower())
    yield from (f"events.{column}" for column in hwcount.list_events())


@pytest.mark.parametrize("part", ["python", "flags", "json", "columns"])
def test_nothing_pinned_has_gone(part, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    found = {
        "python": python_names(),
        "flags": flags(),
        "json": json_keys(tmp_path),
        "columns": columns(),
    }
    now, pinned = set(found[part]), set(PINNED[part].split())
    assert not pinned - now, "programs may rely on these"
    assert not now - pinned, "add these to interface.toml"
