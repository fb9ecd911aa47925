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
_MAX_NESTED_FORMULAS = 32


@dataclass(frozen=True)
class Formula:
    terms: tuple[tuple[int, str], ...] = ()  # each a factor and a native event
    caveats: tuple[str, ...] = ()
    absent: str | None = None

    @property
    def quality(self) -> str:
        if self.absent:
            return "absent"
        return "approximate" if self.caveats else "exact"

    def __str__(self) -> str:
        words = []
        for factor, name in self.terms:
            words.append("-" if factor < 0 else "+")
            if abs(factor) != 1:
                words.append(f"{abs(factor)} *")
            words.append(name)
        return " ".join(words).removeprefix("+ ")


def preset_name(spelling: str) -> str:
    """Returns the canonical form of a preset's name, whether or not there is such a preset."""
    name = re.sub(r"[\s_-]+", "_", spelling.strip().upper()).removeprefix("PAPI_")
    return "CL_XFER" if re.fullmatch("CACHE_?LINE_TRANSFERS?", name) else name


class Core:
    def __init__(self, name: str, title: str, layers: Iterable[Layer]) -> None:
        self.name = name
        self.title = title
        self.codes: dict[str, EventCode] = dict(GENERIC)
        self.entries: dict[str, PresetEntry] = {}
        self.meanings: dict[str, str] = {}
        self.always: set[str] = set()  # the presets that any code raises
        self._part_texts: dict[str, str] = {}
        self._preset_formulas: dict[str, Formula] = {}
        self._part_formulas: dict[str, Formula] = {}
        self._why_undefined = ""
        for layer in layers:
            self._add_layer(layer)

    def _add_layer(self, layer: Layer) -> None:
        for name, native in layer.native.items():
            entry = NativeEntry(native) if isinstance(native, int) else native
            if max(entry.config, entry.config1, entry.config2) >= 1 << 64:
                raise TableError(f"the code of {name} does not fit in 64 bits")
            self.codes[name] = EventCode(entry.config, entry.config1, entry.config2)
        self._part_texts |= layer.part
        self._why_undefined = layer.otherwise or self._why_undefined
        presets = {preset_name(name): preset for name, preset in layer.preset.items()}
        if layer.without:
            for name in layer.without.presets:
                presets[preset_name(name)] = PresetEntry(absent=layer.without.because)
        for name, preset in presets.items():
            # An entry that only says what a preset means leaves an earlier definition in place.
            if preset.exact or preset.approximate or preset.absent or name not in self.entries:
                self.entries[name] = preset
            self.meanings[name] = preset.means or self.meanings.get(name, "")
            if preset.always:
                self.always.add(name)

    def preset(self, name: str, within: tuple[str, ...] = ()) -> Formula:
        """Returns the preset's formula. `within` names what is being defined, outermost first."""
        if name not in self._preset_formulas:
            entry = self.entries[name]
            text = entry.approximate if entry.exact is None else entry.exact
            if text is None:
                formula = Formula(absent=entry.absent or self._why_undefined)
            else:
                formula = self._parse(text, (*within, name))
            if entry.caveat:
                caveats = tuple(dict.fromkeys((entry.caveat, *formula.caveats)))
                formula = replace(formula, caveats=caveats)
            self._preset_formulas[name] = formula
        return self._preset_formulas[name]

    def _expand(self, name: str, within: tuple[str, ...]) -> Formula:
        """Returns the formula of a name in another formula: a native event, a part or a preset."""
        if name in self.codes:
            return Formula(((1, name),))
        if name in within or preset_name(name) in within or len(within) > _MAX_NESTED_FORMULAS:
            raise TableError(
                f"the formula of {within[0]} never ends: {' > '.join(within)} > {name}"
            )
        if name in self._part_texts:
            if name not in self._part_formulas:
                self._part_formulas[name] = self._parse(self._part_texts[name], (*within, name))
            return self._part_formulas[name]
        if preset_name(name) in self.entries:
            return self.preset(preset_name(name), within)
        raise TableError(
            f"the formula of {within[0]} uses {name}, which is neither a preset nor a native event "
            f"in the tables for {self.name}"
        )

    def _parse(self, text: str, within: tuple[str, ...]) -> Formula:
        factors: Counter[str] = Counter()
        caveats: list[str] = []
        signs_and_terms = ["+", *_OPERATOR.split(text.strip())]
        for sign, term in zip(signs_and_terms[::2], signs_and_terms[1::2], strict=True):
            match = _TERM.fullmatch(term)
            if not match:
                raise TableError(
                    f"the formula of {within[-1]} has {term!r}; write one like `A + 2 * B - C`"
                )
            digits, name = match.groups()
            multiplier = int(f"{sign}{digits or 1}")
            operand = self._expand(name, within)
            if operand.absent:
                return operand
            for factor, native in operand.terms:
                factors[native] += multiplier * factor
            caveats += operand.caveats
        terms = tuple((factor, native) for native, factor in factors.items() if factor)
        if not terms:
            raise TableError(f"the terms in the formula of {within[-1]} cancel out")
        return Formula(terms, tuple(dict.fromkeys(caveats)))

    def sampling_formula(self, name: str) -> Formula:
        """Returns what to sample for a preset, which may differ from what counts it."""
        entry = self.entries[name]
        if entry.sample is None:
            return self.preset(name)
        formula = self._parse(entry.sample, (name,))
        if entry.sample_caveat:
            formula = replace(formula, caveats=(entry.sample_caveat, *formula.caveats))
        return formula

    def candidates(self, name: str) -> list[Formula]:
        """Returns other formulas that might serve for a preset."""
        formulas = (self._parse(text, (name,)) for text in self.entries[name].candidates)
        return [formula for formula in formulas if not formula.absent]

    def used_natives(self) -> set[str]:
        """Returns the native events that the presets use.

        Only those are known to hold for this core, since a table inherits codes that it lacks.
        """
        names: set[str] = set()
        for preset in self.entries:
            formulas = (
                self.preset(preset),
                self.sampling_formula(preset),
                *self.candidates(preset),
            )
            for formula in formulas:
                names.update(native for _, native in formula.terms)
        return names
