"""From any spelling of an event's name to the native events that count it on this machine."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from hwcount.errors import UnknownEvent
from hwcount.events import shared_pmu
from hwcount.events.codes import GENERIC, EventCode
from hwcount.events.cores import users_natives
from hwcount.events.host import CoreKind, core_kinds
from hwcount.events.presets import Formula, preset_name
from hwcount.kernel.host.topology import cpu_list
from hwcount.kernel.perf import libpfm
from hwcount.kernel.perf.attr import TYPE_CACHE, TYPE_HARDWARE, TYPE_RAW, TYPE_SOFTWARE, Attr, Flag
from hwcount.kernel.perf.pmus import Pmu, all_pmus

SOFTWARE = Pmu("software", TYPE_SOFTWARE, frozenset())
# These happen in the kernel, so they read 0 unless its mode is counted.
_IN_KERNEL = (GENERIC["context-switches"], GENERIC["cpu-migrations"])
_WITH_MODES = re.compile(r"(.+?)(?::|(?<=/))([uk]{1,2})")
_PMU_TERMS = re.compile(r"([\w.-]+)/(.*)/")
_RAW = re.compile(r"r(?:0x)?([0-9a-fA-F]{1,16})")


class Native(NamedTuple):
    """One event that perf_event_open can open."""

    name: str
    pmu: Pmu
    attr: Attr


Terms: TypeAlias = tuple[tuple[int, Native], ...]  # each with its factor


@dataclass(frozen=True)
class Event:
    name: str
    parts: tuple[Terms, ...] = ()  # one for each kind of core; their counts are added
    formula: str = ""
    caveats: tuple[str, ...] = ()
    absent: str | None = None  # why it cannot be counted
    always: bool = False  # any code raises it
    hybrid: bool = False  # each part counts only on its own kind of core
    modelled: bool = False  # its count comes from the model, and so it has no parts

    @property
    def quality(self) -> str:
        return Formula(caveats=self.caveats, absent=self.absent).quality

    def natives(self) -> list[Native]:
        return [native for part in self.parts for _, native in part]


def split_modes(spelling: str) -> tuple[str, str]:
    """Returns the name and perf's suffix, in which u is user mode and k is kernel mode."""
    match = _WITH_MODES.fullmatch(spelling.strip())
    return (match[1], match[2]) if match else (spelling.strip(), "")


def _native(name: str, code: EventCode, pmu: Pmu, modes: str, hybrid: bool) -> Native:
    event_type = pmu.type if code.type is None else code.type
    config = code.config
    if hybrid and event_type in (TYPE_HARDWARE, TYPE_CACHE):
        config |= pmu.type << 32  # a generic event must say which kind of core it is for
    if event_type == TYPE_SOFTWARE:
        pmu = SOFTWARE
        if code._replace(type=TYPE_SOFTWARE) in _IN_KERNEL:
            modes = "uk"
    flags = Flag.NONE
    if "u" not in modes:
        flags |= Flag.EXCLUDE_USER
    if "k" not in modes:
        flags |= Flag.EXCLUDE_KERNEL | Flag.EXCLUDE_HV
    attr = Attr(event_type, config, flags, config1=code.config1, config2=code.config2)
    return Native(name, pmu, attr)


def cycles_on(pmu: Pmu) -> Native:
    """Returns the cycles event of one PMU of a hybrid CPU."""
    return _native("cycles", GENERIC["cycles"], pmu, "u", hybrid=True)


def _terms(kind: CoreKind, formula: Formula, modes: str) -> Terms:
    return tuple(
        (factor, _native(name, kind.core.codes[name], kind.pmu, modes, kind.hybrid))
        for factor, name in formula.terms
    )


def _from_formulas(
    name: str, kinds: Sequence[CoreKind], formulas: Sequence[Formula], modes: str
) -> Event:
    """Returns the event that has these formulas, one on each kind of core."""
    pairs = list(zip(kinds, formulas, strict=True))
    caveats = tuple(dict.fromkeys(caveat for formula in formulas for caveat in formula.caveats))
    able_kinds = [kind for kind, formula in pairs if not formula.absent]
    if able_kinds and shared_pmu.are_mixed(kinds):
        if not shared_pmu.mean_the_same(kinds, formulas):
            return Event(name, absent=shared_pmu.why_not_shared(able_kinds))
        # One counter follows the thread over every kind of core.
        return replace(_from_formulas(name, kinds[:1], formulas[:1], modes), caveats=caveats)

    for kind, formula in pairs:
        if formula.absent:
            reason = f"{formula.absent} ({kind.core.title})"
            if able_cpus := {cpu for able in able_kinds for cpu in able.cpus}:
                reason += f"; the other cores have it: taskset -c {cpu_list(able_cpus)}"
            return Event(name, absent=reason)

    # A software event is the same on every kind of core, and must be counted only once.
    parts = tuple(dict.fromkeys(_terms(kind, formula, modes) for kind, formula in pairs))
    if len({str(formula) for formula in formulas}) == 1:
        text = str(formulas[0])
    else:
        text = "; ".join(f"{kind.pmu.name}: {formula}" for kind, formula in pairs)
    event = Event(name, parts, text, caveats)
    if kinds[0].hybrid and any(native.pmu != SOFTWARE for native in event.natives()):
        return replace(event, hybrid=True)
    return event


def _from_codes(
    name: str, codes: Sequence[tuple[Pmu, EventCode]], modes: str, hybrid: bool
) -> Event:
    """Returns the event that is the sum of one code on each PMU."""
    natives = dict.fromkeys(_native(name, code, pmu, modes, hybrid) for pmu, code in codes)
    parts = tuple(((1, native),) for native in natives)
    on_cores = any(native.pmu.cpus for native in natives)
    return Event(name, parts, name, hybrid=hybrid and on_cores)


def _warn_if_cores_differ(event: Event, kinds: Sequence[CoreKind]) -> Event:
    """A code that the user spelt out is counted on any core, with a warning where cores differ."""
    if shared_pmu.are_mixed(kinds) and event.natives()[0].pmu.cpus:
        return replace(event, caveats=(shared_pmu.RAW_CAVEAT,))
    return event


def _refuse_if_ambiguous(event: Event, kinds: Sequence[CoreKind]) -> Event:
    """Neither sysfs nor libpfm4 says which kind of core a shared PMU's name is meant for."""
    if kinds[0].shares_pmu and event.natives()[0].pmu.cpus:
        reason = (
            "P-cores and E-cores share one PMU here, and this name's code may be that of the "
            "other kind; use a preset or a raw code"
        )
        return Event(event.name, absent=reason)
    return event


def _as_preset(name: str, kinds: Sequence[CoreKind], modes: str, to_sample: bool) -> Event | None:
    preset = preset_name(name)
    if name in GENERIC or not any(preset in kind.core.entries for kind in kinds):
        return None
    formulas = []
    for kind in kinds:
        if preset not in kind.core.entries:
            formulas.append(Formula(absent="your table does not define it for this core"))
        elif to_sample:
            formulas.append(kind.core.sampling_formula(preset))
        else:
            formulas.append(kind.core.preset(preset))
    event = _from_formulas(preset, kinds, formulas, modes)
    return replace(event, always=preset in kinds[0].core.always and "u" in modes)


def _as_pmu_terms(name: str, kinds: Sequence[CoreKind], modes: str) -> Event | None:
    """Reads perf's form `cpu/event=0x3c,umask=1/`."""
    match = _PMU_TERMS.fullmatch(name)
    if not match:
        return None
    pmu_name, terms = match.groups()
    pmus = {pmu.name: pmu for pmu in all_pmus()}
    if pmu_name not in pmus:
        known = ", ".join(sorted(pmus)) or "none"
        return Event(name, absent=f"this machine has no PMU called {pmu_name}; it has {known}")
    pmu = pmus[pmu_name]
    try:
        code = EventCode(*pmu.encode(terms))
    except ValueError as error:
        raise UnknownEvent(f"{name}: {error}") from error
    return _warn_if_cores_differ(_from_codes(name, [(pmu, code)], modes, kinds[0].hybrid), kinds)


def _table_natives(kind: CoreKind) -> dict[str, str]:
    """Returns the names of the native events that hold for a core, keyed by their lower case."""
    names = kind.core.used_natives() | users_natives(kind.core) | GENERIC.keys()
    return {name.lower(): name for name in names}


def _as_table_native(name: str, kinds: Sequence[CoreKind], modes: str) -> Event | None:
    """Looks among the tables' native events and perf's generic ones."""
    natives = [_table_natives(kind).get(name.lower()) for kind in kinds]
    if not any(natives):
        return None
    lacking = Formula(absent="the event is not in this core's table")
    formulas = [Formula(((1, native),)) if native else lacking for native in natives]
    event = _from_formulas(name, kinds, formulas, modes)
    if event.parts and event.natives()[0].attr.type == TYPE_CACHE:
        return _refuse_if_ambiguous(event, kinds)
    return event


def _as_raw_code(name: str, kinds: Sequence[CoreKind], modes: str) -> Event | None:
    match = _RAW.fullmatch(name)
    if not match:
        return None
    codes = [(kind.pmu, EventCode(int(match[1], 16))) for kind in kinds]
    return _warn_if_cores_differ(_from_codes(name, codes, modes, kinds[0].hybrid), kinds)


def _as_sysfs_alias(name: str, kinds: Sequence[CoreKind], modes: str) -> Event | None:
    owners = [pmu for pmu in all_pmus() if name.lower() in pmu.aliases()]
    if not owners:
        return None
    codes = [(pmu, EventCode(*pmu.encode(name))) for pmu in owners]
    return _refuse_if_ambiguous(_from_codes(name, codes, modes, kinds[0].hybrid), kinds)


def _as_libpfm_name(name: str, kinds: Sequence[CoreKind], modes: str) -> Event | None:
    encoded = libpfm.encode(name)
    if not encoded:
        return None
    event_type, config, config1, config2 = encoded
    pmu = next((pmu for pmu in all_pmus() if pmu.type == event_type), kinds[0].pmu)
    code = EventCode(config, config1, config2, None if event_type == TYPE_RAW else event_type)
    return _refuse_if_ambiguous(_from_codes(name, [(pmu, code)], modes, kinds[0].hybrid), kinds)


def _similar_names(name: str, kinds: Sequence[CoreKind]) -> list[str]:
    known = list(kinds[0].core.entries)
    for kind in kinds:
        known += _table_natives(kind).values()
    for pmu in all_pmus():
        known += pmu.aliases()
    # In reverse, so that a preset wins over a native event that is spelt alike.
    by_canonical = {preset_name(other): other for other in reversed(known)}
    wanted = preset_name(name)
    similar = difflib.get_close_matches(wanted, by_canonical, 3)
    # Swapped letters are the likeliest slip, so anagrams come first.
    similar.sort(key=lambda other: sorted(other) != sorted(wanted))
    return [by_canonical[other] for other in similar]


def _unknown_event(name: str, kinds: Sequence[CoreKind]) -> UnknownEvent:
    similar = _similar_names(name, kinds)
    hint = f"did you mean {' or '.join(similar)}?" if similar else "`hwcount events` lists them."
    if re.search("[.:]", name) and not libpfm.installed():
        hint += " A vendor's own names need libpfm4, which is not installed."
    return UnknownEvent(f"there is no event called {name!r}; {hint}")


def resolve(spelling: str, kernel: bool = False, pid: int = 0, to_sample: bool = False) -> Event:
    """Returns the event as the tables define it for the cores that `pid` may run on.

    Nothing is opened, so the event may still turn out not to count.
    """
    if not isinstance(spelling, str):
        raise UnknownEvent(f"an event is named by a string, not by {spelling!r}")
    name, suffix = split_modes(spelling)
    modes = suffix or ("uk" if kernel else "u")
    kinds = core_kinds(pid)
    event = (
        _as_preset(name, kinds, modes, to_sample)
        or _as_pmu_terms(name, kinds, modes)
        or _as_table_native(name, kinds, modes)
        or _as_raw_code(name, kinds, modes)
        or _as_sysfs_alias(name, kinds, modes)
        or _as_libpfm_name(name, kinds, modes)
    )
    if not event:
        raise _unknown_event(name, kinds)
    return replace(event, name=f"{event.name}:{suffix}") if suffix else event
