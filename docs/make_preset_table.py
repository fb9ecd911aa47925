"""Writes reference/presets.md from events/. Run it after changing a table."""

from pathlib import Path

from hwcount.counting.listing import formula_in_model
from hwcount.events.cores import core_named
from hwcount.events.files import shipped_names, shipped_table
from hwcount.events.presets import Core

MARKS = {"exact": "●", "approximate": "◐", "absent": ""}
# Presets seen to give a known answer on a real PMU, by core.
RUN_ON_HARDWARE: dict[str, list[str]] = {}
HEAD = """\
# Presets by core

A preset is a name for an event that means the same on every CPU. This page says what each preset
means, which cores have it, and how [the model](#the-model) counts it without a PMU.

In the cores' tables, ● means that the preset is exact, ◐ that it is approximate, and a blank that
it is absent. `hwcount events --cpu CORE --verbose` gives each formula, caveat and reason.

`docs/make_preset_table.py` generates this page from `events/`.

## How each core was checked

The tests compare every code with the vendor's table, and with libpfm4 where it knows the event.
That shows that each code is the event that it is named after. It does not show that the event
counts what the preset means.

`TOT_INS` and `TOT_CYC` of `neoverse-n1` also run against Linux's driver, on an emulated PMU.

| Core | Processors | Checked on hardware |
|---|---|---|
"""
MODEL_HEAD = """
## The model

These are the presets of [modelled counts](../guide/modelled-counts.md). The terms in a formula are
what the model itself counts.

| Preset | Formula | Why the model lacks it |
|---|---|---|
"""


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |\n"


def _table(title: str, cores: list[Core]) -> str:
    lines = [f"\n## {title}\n\n", _row("Preset", *(core.name for core in cores))]
    lines.append("|---" * (len(cores) + 1) + "|\n")
    for name in cores[0].entries:
        lines.append(_row(name, *(MARKS[core.preset(name).quality] for core in cores)))
    return "".join(lines)


def _model_table(core: Core) -> str:
    lines = [MODEL_HEAD]
    for name in core.entries:
        formula = formula_in_model(name, core)
        lines.append(_row(name, "" if formula.absent else f"`{formula}`", formula.absent or ""))
    return "".join(lines)


def page() -> str:
    names = [name for table in map(shipped_table, shipped_names()) for name in table.core]
    cores = sorted(map(core_named, names), key=lambda core: core.title)
    checked = [
        _row(
            c.name, c.title, ", ".join(RUN_ON_HARDWARE.get(c.name, [])) or "no: only against tables"
        )
        for c in cores
    ]
    small = [c for c in cores if "E-core" in c.title or "Forest" in c.title]
    large = [c for c in cores if c.title.startswith("Intel") and c not in small]
    meanings = [_row(name, text) for name, text in cores[0].meanings.items()]
    return "".join(
        [
            *(HEAD, *checked, "\n## Meanings\n\n| Preset | Counts |\n|---|---|\n", *meanings),
            _table("Intel performance cores", large),
            _table("Intel efficiency cores", small),
            _table("AMD, Arm and unknown CPUs", [c for c in cores if c not in large + small]),
            _model_table(cores[0]),
        ]
    )


if __name__ == "__main__":
    (Path(__file__).parent / "reference/presets.md").write_text(page(), encoding="utf-8")
