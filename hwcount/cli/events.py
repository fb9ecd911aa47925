"""List the presets, and which of them count on this machine."""

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING

from hwcount._util.plain_text import aligned, harmless
from hwcount.cli import options, writing

if TYPE_CHECKING:
    from hwcount.counting.listing import Listed


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cpu", metavar="NAME", help="show the table of this core, such as zen4")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the formulas too")
    options.declare_json(parser)
    options.declare_tables(parser)


def _text(title: str, rows: list["Listed"], formulas: bool) -> str:
    notes = list(dict.fromkeys(filter(None, (row.reason or row.caveat for row in rows))))
    table = [["preset", "here", "quality", "note", "meaning"]]
    for row in rows:
        note = row.reason or row.caveat
        here = {True: "yes", False: "no", None: "-"}[row.available]
        number = str(notes.index(note) + 1) if note else ""
        table.append([row.name, here, row.quality, number, row.description])
    head, *lines = aligned(table, "<<<><")
    body = [
        line + f"\n    = {harmless(row.formula)}" * formulas if row.formula else line
        for line, row in zip(lines, rows, strict=True)
    ]
    footnotes = [f"{number:>2}. {harmless(note)}" for number, note in enumerate(notes, 1)]
    return "\n".join([harmless(title), "", head, *body, "", *footnotes])


def run(arguments: argparse.Namespace) -> int:
    from hwcount.counting.listing import presets_here, presets_of
    from hwcount.events.cores import core_named
    from hwcount.events.host import core_kinds

    writing.check_outputs(arguments)
    options.load_tables(arguments)
    other = arguments.cpu is not None
    cores = [core_named(arguments.cpu)] if other else [kind.core for kind in core_kinds()]
    rows = presets_of(arguments.cpu) if other else presets_here()
    title = " and ".join(f"{core.title} ({core.name})" for core in cores)
    if not other:
        title += f": {sum(bool(row.available) for row in rows)} of {len(rows)} presets count here"
    document = {"schema": 1, "cores": [c.name for c in cores], "events": list(map(asdict, rows))}
    writing.write_result(
        _text(title, rows, other or arguments.verbose), lambda: document, arguments
    )
    return 0
