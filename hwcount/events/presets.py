"""One core's presets: its layers of tables merged, and each formula spelt out in native events."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from hwcount.errors import TableError
from hwcount.events.codes import GENERIC, EventCode
from hwcount.events.files import Layer, NativeEntry, PresetEntry

# A minus needs a space before it, because perf's generic names have hyphens.
_OPERATOR = re.compile(r"\s*(\+|(?<=\s)-)\s*")
_TERM = re.compile(r"(?:(\d{1,9})\s*\*\s*)?([\w.:=-]+)")
_MAX_FORMULA = 32


@dataclass(frozen=True)
class Formula:
    terms: tuple[tuple[int, str], ...] = ()  # each a factor and a native event
    caveats: tuple[str, ...] = ()
    absent: str | None = None

    @property
    def quality(self) -> str:
        return "absent" if self.absent else "approximate" if self.caveats else "exact"

    def __str__(self) -> str:
        words = (
            f"{'-' if factor < 0 else '+'} {f'{abs(factor)} * ' * (abs(factor) != 1)}{name}"
            for factor, name in self.terms
        )
        return " ".join(words).removeprefix("+ ")


def preset_name(spelling: str) -> str:
    name = re.sub(r"[\s_-]+", "_", spelling.strip().upper()).removeprefix("PAPI_")
    return "CL_XFER" if re.fullmatch("CACHE_?LINE_TRANSFERS?", name) else name


class Core:
    def __init__(self, name: str, title: str, layers: Iterable[Layer]) -> None:
        self.name, self.title = name, title
        self.codes: dict[str, EventCode] = dict(GENERIC)
        self.entries: dict[str, PresetEntry] = {}
        self.meanings: dict[str, str] = {}
        self.always: set[str] = set()
        self._parts: dict[str, str] = {}
        self._formulas: dict[str, Formula] = {}
        self._spelt_parts: dict[str, Formula] = {}
        self._otherwise = ""
        for layer in layers:
            self._add(layer)

    def _add(self, layer: Layer) -> None:
        for name, entry in layer.native.items():
            entry = NativeEntry(entry) if isinstance(entry, int) else entry
            self.codes[name] = EventCode(entry.config, entry.config1, entry.config2)
            if max(self.codes[name][:3]) >> 64:
                raise TableError(f"the code of {name} does not fit in 64 bits")
        self._parts |= layer.part
        self._otherwise = layer.otherwise or self._otherwise
        presets = {preset_name(name): entry for name, entry in layer.preset.items()}
        if without := layer.without:
            presets |= {
                preset_name(n): PresetEntry(absent=without.because) for n in without.presets
            }
        for name, preset in presets.items():
            if preset.exact or preset.approximate or preset.absent or name not in self.entries:
                self.entries[name] = preset
            self.meanings[name] = preset.means or self.meanings.get(name, "")
            self.always |= {name} if preset.always else set()

    def preset(self, name: str, within: tuple[str, ...] = ()) -> Formula:
        if name not in self._formulas:
            entry = self.entries[name]
            text = entry.approximate if entry.exact is None else entry.exact
            if text is None:
                found = Formula(absent=entry.absent or self._otherwise)
            else:
                found = self.formula(text, (*within, name))
            if entry.caveat:
                caveats = tuple(dict.fromkeys((entry.caveat, *found.caveats)))
                found = replace(found, caveats=caveats)
            self._formulas[name] = found
        return self._formulas[name]

    def _operand(self, name: str, within: tuple[str, ...]) -> Formula:
        if name in self.codes:
            return Formula(((1, name),))
        if name in within or preset_name(name) in within or len(within) > _MAX_FORMULA:
            raise TableError(
                f"the formula of {within[0]} never ends: {' > '.join(within)} > {name}"
            )
        if name in self._parts:
            if name not in self._spelt_parts:
                self._spelt_parts[name] = self.formula(self._parts[name], (*within, name))
            return self._spelt_parts[name]
        if preset_name(name) in self.entries:
            return self.preset(preset_name(name), within)
        raise TableError(
            f"the formula of {within[0]} uses {name}, which is neither a preset nor a native event "
            f"in the tables for {self.name}"
        )

    def formula(self, text: str, within: tuple[str, ...]) -> Formula:
        """`within` names what is being defined, outermost first."""
        factors: Counter[str] = Counter()
        caveats: dict[str, None] = {}
        words = ["+", *_OPERATOR.split(text.strip())]
        for sign, term in zip(words[::2], words[1::2], strict=True):
            if not (found := _TERM.fullmatch(term)):
                raise TableError(
                    f"the formula of {within[-1]} has {term!r}; write one like `A + 2 * B - C`"
                )
            operand = self._operand(found[2], within)
            if operand.absent:
                return operand
            for factor, name in operand.terms:
                factors[name] += factor * int(f"{sign}{found[1] or 1}")
            caveats |= dict.fromkeys(operand.caveats)
        if not any(factors.values()):
            raise TableError(f"the terms in the formula of {within[-1]} cancel out")
        return Formula(tuple((f, name) for name, f in factors.items() if f), tuple(caveats))

    def sampled(self, name: str) -> Formula:
        """What to sample for a preset, which may differ from what counts it."""
        entry = self.entries[name]
        if entry.sample is None:
            return self.preset(name)
        found = self.formula(entry.sample, (name,))
        return replace(found, caveats=(*filter(None, [entry.sample_caveat]), *found.caveats))

    def candidates(self, name: str) -> list[Formula]:
        """Other events that might serve for a preset."""
        found = (self.formula(text, (name,)) for text in self.entries[name].candidates)
        return [formula for formula in found if not formula.absent]

    def used_natives(self) -> set[str]:
        """A table inherits codes that its core lacks. Those that a preset uses hold for it."""
        return {
            native
            for name in self.entries
            for formula in (self.preset(name), self.sampled(name), *self.candidates(name))
            for _, native in formula.terms
        }
