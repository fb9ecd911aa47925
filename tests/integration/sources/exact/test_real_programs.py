"""Real programs give the same output and status under the translator as they do alone."""

import importlib.util
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import need, run, slow_unless
from translated_support import modelled, needs_translator, translated

pytestmark = needs_translator

TABLE = tomllib.loads(Path(__file__).with_name("real_programs.toml").read_text())


def need_for(entry):
    for name in entry.get("needs", []):
        need(name)
    for module in entry.get("modules", []):
        if not importlib.util.find_spec(module):
            pytest.skip(f"this Python has no {module}")


@pytest.mark.parametrize("feed", [translated, slow_unless(False, modelled)])
@pytest.mark.parametrize(
    "name", [slow_unless(entry.get("quick"), name) for name, entry in TABLE.items()]
)
def test_as_alone(name, feed, tmp_path, monkeypatch):
    entry = TABLE[name]
    need_for(entry)
    monkeypatch.setenv("PYTHON", sys.executable)
    command = ["sh", "-ec", entry["script"]]
    monkeypatch.chdir(tmp_path)
    run("sh", "-ec", entry.get("prepare", ""))
    prepared = list(tmp_path.iterdir())

    def enter(folder):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        for path in prepared:
            Path(path.name).symlink_to(path)

    enter("alone")
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    alone = subprocess.run(command, timeout=120, check=False, **streams)
    assert alone.stdout and alone.returncode == entry.get("status", 0), alone.stdout

    enter("translated")
    result = feed(*command, timeout=300)
    assert (result.output, result.status) == (alone.stdout.decode(), alone.returncode)
    assert sum(result.counts) > 0
    assert entry["unseen"] in result.doubts if "unseen" in entry else result.doubts == ""
