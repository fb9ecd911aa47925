"""Building the programs in tests/layouts and their twins. labels.toml there describes them."""

import tomllib

from support import TESTS, build, need, run

FOLDER = TESTS / "layouts"
LAYOUTS = tomllib.loads((FOLDER / "labels.toml").read_text())


def twin_text(name, change):
    text = (FOLDER / name).read_text()
    for old, new in LAYOUTS[name]["twins"][change]:
        assert old in text, f"{name} has no {old!r}"
        text = text.replace(old, new)
    return text


def build_layout(name, folder, change=None):
    """Builds the present layout, or the twin that has this change."""
    source = FOLDER / name
    if change:
        source = folder / f"{source.stem}-{change}{source.suffix}"
        source.write_text(twin_text(name, change))
    program = folder / source.stem
    if source.suffix == ".rs":
        run(need("rustc"), "--edition=2021", "-g", "-O", source, "-o", program)
        return program
    return build(source, program, "-O2", f"-I{FOLDER}", *LAYOUTS[name].get("flags", []))
