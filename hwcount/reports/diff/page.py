"""A comparison as a page that needs no network."""

from hwcount.reports.diff.outline import Outline
from hwcount.reports.page.templates import asset, security_policy, template

# The classes by which page.css gives a colour.
_TONES = {
    "new": "false",
    "worse": "false",
    "unknown": "true",
    "fixed": "clean",
    "better": "clean",
    "same": "",
}


def render_page(outline: Outline) -> str:
    style = asset("page.css") + asset("diff.css", __package__)
    return template(__package__, "page.html").render(
        policy=security_policy(style, ""), style=style, outline=outline, tones=_TONES
    )
