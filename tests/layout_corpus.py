"""Building the programs in tests/layouts and their twins. labels.toml there describes them."""

import tomllib
from pathlib import Path

from support import TESTS, build, need, output_of, run

import hwcount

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
        crate = f"--crate-name={Path(name).stem}"  # so that a twin's functions keep their names
        run(need("rustc"), "--edition=2021", crate, "-g", "-O", source, "-o", program)
        return program
    return build(source, program, "-O2", f"-I{FOLDER}", *LAYOUTS[name].get("flags", []))


def profile_layout(name, program, source):
    scale = 1
    if source == "exact":
        # In a much shorter run, one thread may finish before the other gets a CPU of its own.
        scale = 0.03 if LAYOUTS[name].get("dense") else 0.15
    profile, printed = output_of(hwcount.sharing, program, scale, source=source)
    assert profile.status == 0, printed
    return profile
