"""Every preset, on this machine or on a named core."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from hwcount._util.frame_text import encodable_rows
from hwcount.counting.plan import probe_event
from hwcount.events.cores import core_named
from hwcount.events.host import core_kinds
from hwcount.events.model import model_formula
from hwcount.events.names import resolve
from hwcount.events.presets import Core, Formula
from hwcount.kernel.perf.attr import TYPE_SOFTWARE

if TYPE_CHECKING:
    import pandas as pd

KERNEL_COUNTS_IT = "the kernel counts it, so it needs no model"


@dataclass(frozen=True)
class Listed:
    name: str
    description: str
    available: bool | None  # whether it opened and ran; None for another machine's core
    quality: str
    formula: str | None
    caveat: str | None
    reason: str | None  # why it is absent or unavailable
    in_model: bool
    model_formula: str | None
    model_reason: str | None  # why the model lacks it


def formula_in_model(name: str, core: Core) -> Formula:
    """Returns the model's formula for one of the core's presets."""
    terms = core.preset(name).terms
    if terms and all(core.codes[native].type == TYPE_SOFTWARE for _, native in terms):
        return Formula(absent=KERNEL_COUNTS_IT)
    return model_formula(name)


def presets_here() -> list[Listed]:
    """Returns this machine's presets, each of which is opened to see whether it counts."""
    meanings: dict[str, str] = {}
    cores: dict[str, Core] = {}  # for each preset, one that has it
    for kind in core_kinds():
        meanings |= kind.core.meanings
        cores |= dict.fromkeys(kind.core.meanings, kind.core)
    rows = []
    for name, meaning in meanings.items():
        event = resolve(name)
        reason = event.absent or probe_event(event).absent
        modelled = formula_in_model(name, cores[name])
        row = Listed(
            name=name,
            description=meaning,
            available=not reason,
            quality=event.quality,
            formula=event.formula or None,
            caveat="; ".join(event.caveats) or None,
            reason=reason,
            in_model=not modelled.absent,
            model_formula=str(modelled) or None,
            model_reason=modelled.absent,
        )
        rows.append(row)
    return rows


def presets_of(cpu: str) -> list[Listed]:
    """Returns the presets in a named core's table."""
    core = core_named(cpu)
    rows = []
    for name, meaning in core.meanings.items():
        formula = core.preset(name)
        caveats = () if formula.absent else formula.caveats
        modelled = formula_in_model(name, core)
        row = Listed(
            name=name,
            description=meaning,
            available=None,
            quality=formula.quality,
            formula=str(formula) or None,
            caveat="; ".join(caveats) or None,
            reason=formula.absent,
            in_model=not modelled.absent,
            model_formula=str(modelled) or None,
            model_reason=modelled.absent,
        )
        rows.append(row)
    return rows


def list_events(cpu: str | None = None) -> "pd.DataFrame":
    """Return the presets, with their formulas and quality, and whether each opens and runs here.

    `in_model` says whether source="model" has the preset.
    `cpu` names another core, such as "zen4", to show its table.
    """
    import pandas as pd

    presets = presets_here() if cpu is None else presets_of(cpu)
    return pd.DataFrame(encodable_rows(map(asdict, presets)))
