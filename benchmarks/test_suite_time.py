"""The whole suite, with nothing built yet."""

from measuring import measure
from support import HWCOUNT


def test_first_use(figure, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    outcome = measure(*HWCOUNT, "suite")
    figure("suite: its first run", outcome.ended - outcome.started, "s", 60)
