"""Every preset, on this machine or on a named core."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from hwcount.counting.plan import probe_event
from hwcount.events.cores import core_named
from hwcount.events.host import core_kinds
from hwcount.events.names import resolve

if TYPE_CHECKING:
    import pandas as pd
from hwcount._util.frame_text import encodable_rows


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
    meanings = {n: text for kind in core_kinds() for n, text in kind.core.meanings.items()}
    rows = []
    for name, meaning in meanings.items():
        event = resolve(name)
        reason, caveat = event.absent or probe_event(event).absent, "; ".join(event.caveats) or None
        rows.append(
            Listed(name, meaning, not reason, event.quality, event.formula or None, caveat, reason)
        )
    return rows


def presets_of(cpu: str) -> list[Listed]:
    core, rows = core_named(cpu), []
    for name, meaning in core.meanings.items():
        found = core.preset(name)
        caveat = None if found.absent else "; ".join(found.caveats) or None
        rows.append(
            Listed(name, meaning, None, found.quality, str(found) or None, caveat, found.absent)
        )
    return rows


def list_events(cpu: str | None = None) -> "pd.DataFrame":
    """The presets, with their formulas and quality, and whether each opens and runs here.

    `cpu` names another core, such as "zen4", to show its table.
    """
    import pandas as pd

    presets = presets_here() if cpu is None else presets_of(cpu)
    return pd.DataFrame(encodable_rows(map(asdict, presets)))
