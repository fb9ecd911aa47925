"""Showing a report outside a terminal."""

from html import escape
from io import StringIO

from rich.console import Console, RenderableType

_FRAME_STYLE = "width: 100%; height: 40em; border: 1px solid #8884; resize: vertical"


def as_plain_text(report: RenderableType, width: int) -> str:
    text = StringIO()
    Console(file=text, width=width, color_system=None, force_jupyter=False).print(report)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def in_notebook(page: str, text: str) -> str:
    """The frame keeps the page's scripts and styles away from the notebook. The text is for viewers
    that drop frames, as Jupyter does in a notebook that is not trusted."""
    return (
        f'<iframe sandbox="allow-scripts" title="hwcount report" style="{_FRAME_STYLE}" '
        f'srcdoc="{escape(page)}"></iframe>'
        f"<details><summary>As text</summary><pre>{escape(text)}</pre></details>"
    )
