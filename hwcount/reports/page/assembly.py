"""Fills in page.html."""

from base64 import b64encode
from functools import partial
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hwcount._util.plain_text import harmless
from hwcount.analysis.explore.annotation import annotate
from hwcount.analysis.explore.grouping import group
from hwcount.analysis.explore.timeline import LOWER_BOUND, Timeline
from hwcount.analysis.results import Summary
from hwcount.analysis.views import View
from hwcount.reports import phrases
from hwcount.reports.page import cells, limits
from hwcount.reports.page.anchors import Anchors
from hwcount.reports.page.chart import chart_data, slots_per_column
from hwcount.reports.page.details import run_details
from hwcount.reports.page.listings import listings
from hwcount.reports.page.matrix import heat_map

_PACKAGE = "hwcount.reports.page"
_THREAD_COLOURS = 6  # as page.css has


def _printable(value: object) -> object:
    return harmless(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(_PACKAGE, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "clipped": cells.clipped,
        "base_name": cells.base_name,
        "digits": cells.grouped_digits,
    }
    environment.globals |= {
        "phrases": phrases,
        "limits": limits,
        "file_and_line": cells.file_and_line,
    }
    return environment


def _asset(name: str) -> Markup:
    return Markup(files(_PACKAGE).joinpath(name).read_text("utf-8"))


def _policy(style: str, script: str) -> str:
    """The browser is to fetch nothing, and to obey only the page's own style and script."""
    style, script = (b64encode(sha256(text.encode()).digest()).decode() for text in (style, script))
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )


def _thread_colours(summary: Summary) -> dict[int, int]:
    """A thread keeps its colour from one finding to the next."""
    tids = dict.fromkeys(use.tid for one in summary.findings for use in one.line_map.threads)
    return {tid: number % _THREAD_COLOURS for number, tid in enumerate(tids)}


def render_page(view: View, summary: Summary, timeline: Timeline) -> str:
    catalogue, annotation = view.recording.catalogue, annotate(view, limits.LISTINGS)
    style, script = _asset("page.css"), _asset("page.js")
    render = partial(
        _environment().get_template("page.html").render,
        policy=_policy(style, script),
        style=style,
        script=script,
        summary=summary,
        sources=catalogue.sources,
        colours=_thread_colours(summary),
        slots_per_column=slots_per_column(timeline),
        lower_bound=LOWER_BOUND,
        matrix=heat_map(summary.thread_matrix),
        functions=group(view, "function", limits.TABLE_ROWS),
        annotation=annotation,
        details=run_details(summary, catalogue.run),
    )
    for portion in limits.PORTIONS:
        listed = listings(annotation, int(portion * limits.ALL_LISTING_ROWS))
        anchors = Anchors(listed, summary.instructions, catalogue)
        names = int(portion * limits.CHART_NAMES)
        chart = chart_data(view, timeline, anchors, names) if timeline.bands else None
        page = render(listings=listed, anchors=anchors, chart=chart)
        if len(page.encode()) <= limits.PAGE_BYTES:
            break
    return page
