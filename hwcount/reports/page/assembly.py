"""Fills in page.html."""

from functools import partial

from jinja2 import Template

from hwcount.analysis.explore.annotation import annotate
from hwcount.analysis.explore.grouping import group
from hwcount.analysis.explore.timeline import LOWER_BOUND, Timeline
from hwcount.analysis.plurals import plural
from hwcount.analysis.results import Summary
from hwcount.analysis.views import View
from hwcount.analysis.waits.of_view import states_of
from hwcount.reports import phrases, waiting
from hwcount.reports.access_table import access_table
from hwcount.reports.call_paths import call_path_rows
from hwcount.reports.headlines import further_notes, headlines
from hwcount.reports.miss_table import miss_table
from hwcount.reports.page import cells, limits
from hwcount.reports.page.anchors import Anchors
from hwcount.reports.page.chart import chart_data, slots_per_column
from hwcount.reports.page.details import run_details
from hwcount.reports.page.lanes import HEIGHT, thread_lanes
from hwcount.reports.page.listings import list_functions
from hwcount.reports.page.matrix import heat_map
from hwcount.reports.page.templates import asset, security_policy, template
from hwcount.reports.quotes import file_title, quotes, quotes_of
from hwcount.reports.risk_notes import risk_remarks, risk_warnings

_THREAD_COLOURS = 6  # as page.css has


def _template() -> Template:
    return template(
        "hwcount.reports.page",
        "page.html",
        phrases=phrases,
        waits=waiting,
        headlines=headlines,
        further_notes=further_notes,
        limits=limits,
        access_table=access_table,
        call_path_rows=call_path_rows,
        plural=plural,
        quotes=quotes,
        quotes_of=quotes_of,
        risk_remarks=risk_remarks,
        risk_warnings=risk_warnings,
        file_title=file_title,
        file_and_line=cells.file_and_line,
    )


def _thread_colours(summary: Summary) -> dict[int, int]:
    """A thread keeps its colour from one finding to the next."""
    colours: dict[int, int] = {}
    for finding in summary.findings:
        for use in finding.line_map.threads:
            colours.setdefault(use.tid, len(colours) % _THREAD_COLOURS)
    return colours


def render_page(view: View, summary: Summary, timeline: Timeline) -> str:
    catalogue = view.recording.catalogue
    annotation = annotate(view, limits.MAX_LISTINGS)
    misses = None
    if phrases.leads_with_misses(summary):
        misses = miss_table(summary, limits.MAX_MISS_ROWS)
    states = states_of(view) if summary.waiting else None
    style = asset("page.css")
    script = asset("page.js")
    render = partial(
        _template().render,
        policy=security_policy(style, script),
        style=style,
        script=script,
        summary=summary,
        misses=misses,
        sources=catalogue.sources,
        colours=_thread_colours(summary),
        slots_per_column=slots_per_column(timeline),
        sees_every_access=view.evidence.sees_every_access,
        estimates_line_uses=view.evidence.estimates_line_uses,
        lower_bound=LOWER_BOUND,
        lanes=thread_lanes(states) if states else None,
        lane_height=HEIGHT,
        matrix=heat_map(summary.thread_matrix),
        functions=group(view, "function", limits.MAX_TABLE_ROWS),
        annotation=annotation,
        details=run_details(summary, catalogue.run),
    )
    for portion in limits.PORTIONS:
        listings = list_functions(annotation, int(portion * limits.MAX_ALL_LISTING_ROWS))
        anchors = Anchors(listings, summary.instructions, catalogue)
        max_names = int(portion * limits.MAX_CHART_NAMES)
        chart = chart_data(view, timeline, anchors, max_names) if timeline.bands else None
        page = render(listings=listings, anchors=anchors, chart=chart)
        if len(page.encode()) <= limits.MAX_PAGE_BYTES:
            break
    return page
