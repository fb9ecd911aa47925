"""List the presets, which of them count on this machine, and which the model has."""

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING

from hwcount._util.plain_text import aligned, harmless
from hwcount.cli import options, writing

if TYPE_CHECKING:
    from hwcount.counting.listing import Listed

_ANSWERS = {True: "yes", False: "no", None: "-"}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cpu", metavar="NAME", help="show the table of this core, such as zen4")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the formulas too")
    options.declare_json(parser)
    options.declare_tables(parser)


def _text(title: str, rows: list["Listed"], formulas: bool) -> str:
    from hwcount.counting.listing import KERNEL_COUNTS_IT

    note_numbers: dict[str, int] = {}

    def number_of(note: str | None) -> str:
        return str(note_numbers.setdefault(note, len(note_numbers) + 1)) if note else ""

    table = [["preset", "here", "quality", "note", "model", "note", "meaning"]]
    for row in rows:
        on_cpu = [_ANSWERS[row.available], row.quality, number_of(row.reason or row.caveat)]
        in_model = _ANSWERS[None if row.model_reason == KERNEL_COUNTS_IT else row.in_model]
        table.append([row.name, *on_cpu, in_model, number_of(row.model_reason), row.description])
    head, *body = aligned(table, "<<<><><")
    modelled = sum(row.in_model for row in rows)
    offer = f"The model has {modelled} presets, which --source model or auto counts without a PMU."
    lines = [harmless(title), offer, "", head]
    for line, row in zip(body, rows, strict=True):
        lines.append(line)
        if formulas and row.formula:
            lines.append(f"    = {harmless(row.formula)}")
        if formulas and row.model_formula:
            lines.append(f"    in the model = {harmless(row.model_formula)}")
    lines.append("")
    lines += [f"{number:>2}. {harmless(note)}" for note, number in note_numbers.items()]
    return "\n".join(lines)


def run(arguments: argparse.Namespace) -> int:
    from hwcount.counting.listing import presets_here, presets_of
    from hwcount.events.cores import core_named
    from hwcount.events.host import core_kinds

    writing.check_outputs(arguments)
    options.load_tables(arguments)
    if arguments.cpu is None:
        cores = [kind.core for kind in core_kinds()]
        rows = presets_here()
        available = sum(bool(row.available) for row in rows)
        summary = f": {available} of {len(rows)} presets count here"
    else:
        cores = [core_named(arguments.cpu)]
        rows = presets_of(arguments.cpu)
        summary = ""
    title = " and ".join(f"{core.title} ({core.name})" for core in cores) + summary
    text = _text(title, rows, formulas=arguments.verbose or arguments.cpu is not None)
    document = {
        "schema": 1,
        "cores": [core.name for core in cores],
        "events": list(map(asdict, rows)),
    }
    writing.write_result(text, lambda: document, arguments)
    return 0
