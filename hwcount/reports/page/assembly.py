"""Fills in page.html."""

from functools import cache, partial

from jinja2 import Template
from markupsafe import Markup

from hwcount.analysis.explore.annotation import annotate
from hwcount.analysis.explore.function_names import FunctionNames
from hwcount.analysis.explore.function_totals import function_totals
from hwcount.analysis.explore.grouping import group
from hwcount.analysis.explore.timeline import LOWER_BOUND, Timeline
from hwcount.analysis.plurals import plural
from hwcount.analysis.results import Summary
from hwcount.analysis.views import View
from hwcount.analysis.waits.of_view import states_of
from hwcount.reports import explanations, phrases, waiting
from hwcount.reports.access_table import access_table
from hwcount.reports.call_paths import call_path_rows
from hwcount.reports.headlines import further_notes, headlines
from hwcount.reports.miss_table import miss_table
from hwcount.reports.page import cells, layout, limits
from hwcount.reports.page.anchors import Anchors
from hwcount.reports.page.chart import chart_data, chart_total, slots_per_column
from hwcount.reports.page.details import job_details, run_details
from hwcount.reports.page.finding_links import FindingLinks
from hwcount.reports.page.job import VERDICT_TITLES, Job
from hwcount.reports.page.lanes import HEIGHT, thread_lanes
from hwcount.reports.page.listings import list_functions
from hwcount.reports.page.matrix import heat_map
from hwcount.reports.page.templates import asset, security_policy, template
from hwcount.reports.quotes import file_title, quotes, quotes_of
from hwcount.reports.risk_notes import risk_remarks, risk_warnings

_THREAD_COLOURS = 6  # as styles/findings.css has
_STYLES = ("findings", "ranks", "timeline", "threads", "code")
_SCRIPTS = ("elements", "byte_maps", "tables", "navigation", "timeline_plot", "timeline", "start")


@cache
def _template() -> Template:
    return template(
        "hwcount.reports.page",
        "page.html",
        phrases=phrases,
        explanations=explanations,
        waits=waiting,
        headlines=headlines,
        further_notes=further_notes,
        limits=limits,
        access_table=access_table,
        call_path_rows=call_path_rows,
        chart_total=chart_total,
        plural=plural,
        quotes=quotes,
        quotes_of=quotes_of,
        risk_remarks=risk_remarks,
        risk_warnings=risk_warnings,
        file_title=file_title,
        file_and_line=cells.file_and_line,
        lower_bound=LOWER_BOUND,
        lane_height=HEIGHT,
        section_titles=layout.TITLES,
        verdict_titles=VERDICT_TITLES,
    )


def _joined(names: list[str]) -> Markup:
    return Markup("\n").join(map(asset, names))


def _thread_colours(summary: Summary) -> dict[int, int]:
    """A thread keeps its colour from one finding to the next."""
    colours: dict[int, int] = {}
    for finding in summary.findings:
        for use in finding.line_map.threads:
            colours.setdefault(use.tid, len(colours) % _THREAD_COLOURS)
    return colours


def render_page(view: View, recorded: Summary, timeline: Timeline, job: Job | None = None) -> str:
    """Returns the page of one run, or that of a job of which this run is the rank to show."""
    catalogue = view.recording.catalogue
    annotation = annotate(view, limits.MAX_LISTINGS)
    if job:
        summary, sources = job.summary, job.sources
        sections = layout.sections_of_job(recorded)
        numbered = job.numbered(recorded.findings)
        names = FunctionNames(catalogue)
        functions = function_totals(summary, annotation.columns, names, limits.MAX_TABLE_ROWS)
        details = job_details(summary, len(job.ranks))
    else:
        summary, sources = recorded, catalogue.sources
        sections = layout.sections_of_run(recorded)
        numbered = list(enumerate(recorded.findings, 1))
        functions = group(view, "function", limits.MAX_TABLE_ROWS)
        details = run_details(summary, catalogue.run)

    on_page = [(number, finding) for number, finding in numbered if number <= limits.MAX_FINDINGS]
    finding_links = FindingLinks(view.recording, on_page)
    misses = None
    if phrases.leads_with_misses(summary):
        misses = miss_table(summary, limits.MAX_MISS_ROWS)
    states = states_of(view) if recorded.waiting else None
    style = _joined(["page.css", *(f"styles/{name}.css" for name in _STYLES)])
    script = _joined([f"scripts/{name}.js" for name in _SCRIPTS])
    render = partial(
        _template().render,
        policy=security_policy(style, script),
        style=style,
        script=script,
        sections=sections,
        summary=summary,
        recorded=recorded,
        job=job,
        misses=misses,
        sources=sources,
        finding_links=finding_links,
        colours=_thread_colours(summary),
        slots_per_column=slots_per_column(timeline),
        sees_every_access=view.evidence.sees_every_access,
        estimates_line_uses=view.evidence.estimates_line_uses,
        lanes=thread_lanes(states) if states else None,
        matrix=heat_map(recorded.thread_matrix),
        cache_lines=group(view, "cache_line", limits.MAX_TABLE_ROWS),
        functions=functions,
        annotation=annotation,
        details=details,
    )
    for portion in limits.PORTIONS:
        listings = list_functions(annotation, int(portion * limits.MAX_ALL_LISTING_ROWS))
        anchors = Anchors(listings, recorded.instructions, catalogue)
        max_names = int(portion * limits.MAX_CHART_NAMES)
        chart = None
        if timeline.bands:
            chart = chart_data(view, timeline, anchors, finding_links, max_names)
        page = render(listings=listings, anchors=anchors, chart=chart)
        if len(page.encode()) <= limits.MAX_PAGE_BYTES:
            break
    return page
