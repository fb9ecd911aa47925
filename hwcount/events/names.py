"""Every spelling of an event."""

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
_EXPLICIT = re.compile(r"([\w.-]+)/(.*)/")
_RAW = re.compile(r"r(?:0x)?([0-9a-fA-F]{1,16})")


class Native(NamedTuple):
    name: str
    pmu: Pmu
    attr: Attr


Terms: TypeAlias = tuple[tuple[int, Native], ...]


@dataclass(frozen=True)
class Event:
    name: str
    parts: tuple[Terms, ...] = ()  # one for each kind of core; their counts are added
    formula: str = ""
    caveats: tuple[str, ...] = ()
    absent: str | None = None
    always: bool = False  # any code raises it
    hybrid: bool = False

    @property
    def quality(self) -> str:
        return Formula(caveats=self.caveats, absent=self.absent).quality

    def natives(self) -> list[Native]:
        return [native for part in self.parts for _, native in part]


def split_modes(spelling: str) -> tuple[str, str]:
    """perf's suffixes: u counts user mode, and k kernel mode."""
    found = _WITH_MODES.fullmatch(spelling.strip())
    return (found[1], found[2]) if found else (spelling.strip(), "")


def _native(name: str, code: EventCode, pmu: Pmu, modes: str, hybrid: bool = False) -> Native:
    kind, config = pmu.type if code.type is None else code.type, code.config
    if kind in (TYPE_HARDWARE, TYPE_CACHE) and hybrid:
        config |= pmu.type << 32
    if kind == TYPE_SOFTWARE:
        pmu, modes = SOFTWARE, "uk" if code._replace(type=kind) in _IN_KERNEL else modes
    flags = Flag.EXCLUDE_USER * ("u" not in modes)
    flags |= (Flag.EXCLUDE_KERNEL | Flag.EXCLUDE_HV) * ("k" not in modes)
    return Native(name, pmu, Attr(kind, config, flags, config1=code.config1, config2=code.config2))


def _on_each_core(
    name: str, kinds: Sequence[CoreKind], formulas: Sequence[Formula], modes: str
) -> Event:
    pairs = list(zip(kinds, formulas, strict=True))
    caveats = tuple(dict.fromkeys(caveat for formula in formulas for caveat in formula.caveats))
    able_kinds = [kind for kind, formula in pairs if not formula.absent]
    if able_kinds and shared_pmu.are_mixed(kinds):
        if not shared_pmu.mean_the_same(kinds, formulas):
            return Event(name, absent=shared_pmu.why_not_shared(able_kinds))
        # One counter follows the thread over every kind of core.
        return replace(_on_each_core(name, kinds[:1], formulas[:1], modes), caveats=caveats)
    able = frozenset().union(*(kind.cpus for kind in able_kinds))
    for kind, formula in pairs:
        if formula.absent:
            remedy = f"; the other cores have it: taskset -c {cpu_list(able)}" if able else ""
            return Event(name, absent=f"{formula.absent} ({kind.core.title}){remedy}")
    parts = dict.fromkeys(
        tuple(
            (factor, _native(native, kind.core.codes[native], kind.pmu, modes, kind.hybrid))
            for factor, native in formula.terms
        )
        for kind, formula in pairs
    )
    texts = dict.fromkeys(map(str, formulas))
    return Event(
        name,
        tuple(parts),
        "; ".join(texts if len(texts) == 1 else (f"{k.pmu.name}: {f}" for k, f in pairs)),
        caveats,
        hybrid=kinds[0].hybrid and any(n.pmu != SOFTWARE for part in parts for _, n in part),
    )


def _by_codes(name: str, codes: Sequence[tuple[Pmu, EventCode]], modes: str, hybrid: bool) -> Event:
    parts = dict.fromkeys(((1, _native(name, code, pmu, modes, hybrid)),) for pmu, code in codes)
    on_cores = any(part[0][1].pmu.cpus for part in parts)
    return Event(name, tuple(parts), name, hybrid=hybrid and on_cores)


def _as_given(event: Event, kinds: Sequence[CoreKind]) -> Event:
    """A code that the user spelt out is counted on any core, with a warning where cores differ."""
    if shared_pmu.are_mixed(kinds) and event.parts[0][0][1].pmu.cpus:
        return replace(event, caveats=(shared_pmu.RAW_CAVEAT,))
    return event


def _if_meant(event: Event, kinds: Sequence[CoreKind]) -> Event:
    """Neither sysfs nor libpfm4 says which kind of core a shared PMU's name is meant for."""
    if kinds[0].shares_pmu and event.parts[0][0][1].pmu.cpus:
        reason = (
            "P-cores and E-cores share one PMU here, and this name's code may be that of the "
            "other kind; use a preset or a raw code"
        )
        return Event(event.name, absent=reason)
    return event


def cycles_on(pmu: Pmu) -> Native:
    """Returns the cycles event of one PMU of a hybrid CPU."""
    return _native("cycles", GENERIC["cycles"], pmu, "u", hybrid=True)


def _explicit(name: str, pmu_name: str, terms: str, kinds: Sequence[CoreKind], modes: str) -> Event:
    pmus = {pmu.name: pmu for pmu in all_pmus()}
    if pmu_name not in pmus:
        known = ", ".join(sorted(pmus)) or "none"
        return Event(name, absent=f"this machine has no PMU called {pmu_name}; it has {known}")
    try:
        code = EventCode(*pmus[pmu_name].encode(terms))
    except ValueError as error:
        raise UnknownEvent(f"{name}: {error}") from error
    return _as_given(_by_codes(name, [(pmus[pmu_name], code)], modes, kinds[0].hybrid), kinds)


def _natives_of(kind: CoreKind) -> dict[str, str]:
    names = kind.core.used_natives() | users_natives(kind.core) | GENERIC.keys()
    return {name.lower(): name for name in names}


def _elsewhere(name: str, kinds: Sequence[CoreKind], modes: str) -> Event | None:
    """By a raw code, an alias in sysfs, or libpfm4."""
    hybrid = kinds[0].hybrid
    if raw := _RAW.fullmatch(name):
        codes = [(k.pmu, EventCode(int(raw[1], 16))) for k in kinds]
        return _as_given(_by_codes(name, codes, modes, hybrid), kinds)
    if owners := [pmu for pmu in all_pmus() if name.lower() in pmu.aliases()]:
        codes = [(pmu, EventCode(*pmu.encode(name))) for pmu in owners]
        return _if_meant(_by_codes(name, codes, modes, hybrid), kinds)
    if encoded := libpfm.encode(name):
        kind, *configs = encoded
        pmu = next((p for p in all_pmus() if p.type == kind), kinds[0].pmu)
        config, config1, config2 = configs
        code = EventCode(config, config1, config2, None if kind == TYPE_RAW else kind)
        return _if_meant(_by_codes(name, [(pmu, code)], modes, hybrid), kinds)
    return None


def _unknown(name: str, kinds: Sequence[CoreKind]) -> UnknownEvent:
    known = [*kinds[0].core.entries, *(n for kind in kinds for n in _natives_of(kind).values())]
    known += [alias for pmu in all_pmus() for alias in pmu.aliases()]
    by_key = {preset_name(other): other for other in reversed(known)}
    keys = difflib.get_close_matches(preset_name(name), by_key, 3)
    # Swapped letters are the likeliest slip.
    close = [by_key[k] for k in sorted(keys, key=lambda k: sorted(k) != sorted(preset_name(name)))]
    hints = [f"did you mean {' or '.join(close)}?" if close else "`hwcount events` lists them."]
    if re.search("[.:]", name) and not libpfm.installed():
        hints.append("A vendor's own names need libpfm4, which is not installed.")
    return UnknownEvent(f"there is no event called {name!r}; {' '.join(hints)}")


def resolve(spelling: str, kernel: bool = False, pid: int = 0, to_sample: bool = False) -> Event:
    if not isinstance(spelling, str):
        raise UnknownEvent(f"an event is named by a string, not by {spelling!r}")
    name, suffix = split_modes(spelling)
    modes, kinds, preset = suffix or "uk"[: 1 + kernel], core_kinds(pid), preset_name(name)
    event: Event | None
    if name not in GENERIC and any(preset in kind.core.entries for kind in kinds):
        undefined = Formula(absent="your table does not define it for this core")
        formulas = [
            (core.sampled if to_sample else core.preset)(preset)
            if preset in core.entries
            else undefined
            for core in (kind.core for kind in kinds)
        ]
        event = _on_each_core(preset, kinds, formulas, modes)
        event = replace(event, always=preset in kinds[0].core.always and "u" in modes)
    elif explicit := _EXPLICIT.fullmatch(name):
        event = _explicit(name, explicit[1], explicit[2], kinds, modes)
    elif any(natives := [_natives_of(kind).get(name.lower()) for kind in kinds]):
        lacking = Formula(absent="the event is not in this core's table")
        formulas = [Formula(((1, native),)) if native else lacking for native in natives]
        event = _on_each_core(name, kinds, formulas, modes)
        if event.parts and event.parts[0][0][1].attr.type == TYPE_CACHE:
            event = _if_meant(event, kinds)
    elif not (event := _elsewhere(name, kinds, modes)):
        raise _unknown(name, kinds)
    return replace(event, name=f"{event.name}:{suffix}" if suffix else event.name)
