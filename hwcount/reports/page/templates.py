"""What every page needs: escaping, the style sheet, and a policy that forbids the network."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from hwcount._util.plain_text import harmless
from hwcount.reports.page import cells


def _printable(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return harmless(value)
    return value


def _prose(text: str) -> Markup:
    """What stands between backticks is code."""
    parts = harmless(text).split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(part) if number % 2 else part
        for number, part in enumerate(parts)
    )


def template(package: str, name: str, **helpers: Any) -> Template:
    """Returns the template in this package's folder. It may call the helpers by their names."""
    environment = Environment(
        loader=PackageLoader(package, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "clip": cells.clip,
        "base_name": cells.base_name,
        "digits": cells.group_digits,
    }
    environment.globals |= {"prose": _prose, **helpers}
    return environment.get_template(name)


def asset(name: str, package: str = "hwcount.reports.page") -> Markup:
    return Markup(files(package).joinpath(name).read_text("utf-8"))


def _digest(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"


def security_policy(style: str, script: str) -> str:
    """The browser is to fetch nothing, and to obey only the page's own style and script."""
    return (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
