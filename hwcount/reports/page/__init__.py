"""The HTML report: one file that needs no network."""

from hwcount.reports.page.assembly import render_page
from hwcount.reports.page.job import Job, RankRow

__all__ = ["Job", "RankRow", "render_page"]
