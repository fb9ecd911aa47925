"""A comparison as a terminal shows it."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hwcount.reports.diff.outline import Outline, Section
from hwcount.reports.text import plain

_COLOURS = {
    "new": "red",
    "worse": "red",
    "unknown": "yellow",
    "fixed": "green",
    "better": "green",
    "same": "default",
}


def _section(section: Section) -> Iterator[RenderableType]:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("change", no_wrap=True)
    for number, heading in enumerate(section.headings):
        is_word = number <= section.word_cells
        table.add_column(heading, justify="left" if is_word else "right", overflow="fold")
    for row in section.rows:
        table.add_row(
            plain(row.label, _COLOURS[row.change]), plain(row.name), *map(plain, row.cells)
        )
    yield from (Text(), table)
    if section.legend:
        yield plain(section.legend, "dim")
    for remark in section.remarks:
        yield Text()
        yield Text.assemble(plain(f"{', '.join(remark.names)}: ", "bold"), plain(remark.text))


def render(outline: Outline) -> RenderableType:
    parts: list[RenderableType] = [plain(outline.headline, f"bold {_COLOURS[outline.tone]}")]
    for run in outline.runs:
        facts = f"{run.command}: {run.facts}" if run.command else run.facts
        parts.append(plain(f"{run.label + ':':7} {facts}", "dim"))
    for section in outline.sections:
        parts += _section(section)
    if outline.notes:
        parts.append(Text())
        parts += [Text.assemble(("Note: ", "bold"), plain(note)) for note in outline.notes]
    return Group(*parts)
