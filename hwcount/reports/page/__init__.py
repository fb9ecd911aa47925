"""The HTML report: one file that needs no network."""

from hwcount.reports.page.assembly import render_page

__all__ = ["render_page"]
