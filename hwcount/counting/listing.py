"""Every preset, on this machine or on a named core."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from hwcount._util.frame_text import encodable_rows
from hwcount.counting.plan import probe_event
from hwcount.events.cores import core_named
from hwcount.events.host import core_kinds
from hwcount.events.names import resolve

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Listed:
    name: str
    description: str
    available: bool | None  # whether it opened and ran; None for another machine's core
    quality: str
    formula: str | None
    caveat: str | None
    reason: str | None  # why it is absent or unavailable


def presets_here() -> list[Listed]:
    """Returns this machine's presets, each of which is opened to see whether it counts."""
    meanings: dict[str, str] = {}
    for kind in core_kinds():
        meanings |= kind.core.meanings
    rows = []
    for name, meaning in meanings.items():
        event = resolve(name)
        reason = event.absent or probe_event(event).absent
        row = Listed(
            name=name,
            description=meaning,
            available=not reason,
            quality=event.quality,
            formula=event.formula or None,
            caveat="; ".join(event.caveats) or None,
            reason=reason,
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
        row = Listed(
            name=name,
            description=meaning,
            available=None,
            quality=formula.quality,
            formula=str(formula) or None,
            caveat="; ".join(caveats) or None,
            reason=formula.absent,
        )
        rows.append(row)
    return rows


def list_events(cpu: str | None = None) -> "pd.DataFrame":
    """Return the presets, with their formulas and quality, and whether each opens and runs here.

    `cpu` names another core, such as "zen4", to show its table.
    """
    import pandas as pd

    presets = presets_here() if cpu is None else presets_of(cpu)
    return pd.DataFrame(encodable_rows(map(asdict, presets)))
