"""The user's own event tables."""

import pytest
from event_codes import codes

import hwcount
from hwcount.events import cores
from hwcount.events.names import resolve

TABLE = """\
[native]
"MY.EVENT" = 0x1234

[preset]
FAULTS_TWICE = { means = "Twice the faults", exact = "2 * PAGE_FAULTS" }
L1_DCM = { approximate = "MY.EVENT - TOT_INS", caveat = "made up" }
"""


@pytest.fixture(autouse=True)
def forget_loaded_tables(monkeypatch):
    monkeypatch.setattr(cores, "_loaded", [])


@pytest.mark.parametrize("text", [TABLE, "\ufeff" + TABLE.replace("\n", "\r\n")])
def test_own_table(fake_machine, tmp_path, text):
    fake_machine("zen4")
    (tmp_path / "mine.toml").write_bytes(text.encode())
    hwcount.load_events(tmp_path / "mine.toml")
    assert codes("faults twice") == [[(2, 1, 2, 0)]]
    assert codes("L1_DCM") == [[(1, 4, 0x1234, 0), (-1, 4, 0xC0, 0)]]
    assert resolve("L1_TCM").caveats == ("made up",)


def test_own_table_for_an_unknown_cpu(fake_machine, tmp_path, monkeypatch):
    fake_machine("zen6")
    core = '[core.next]\nmatch = ["AuthenticAMD-1A-5?"]\nnative.X = 7\npreset.HITM.exact = "X"'
    (tmp_path / "next.toml").write_text(f'extends = ["generic"]\n{core}')
    monkeypatch.setenv("HWCOUNT_EVENTS", str(tmp_path / "next.toml"))
    assert (codes("HITM"), codes("TOT_INS")) == ([[(1, 4, 7, 0)]], [[(1, 0, 1, 0)]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[preset", "not a valid event table"),
        ('[preset]\nA.exact = "NOPE"', "A uses NOPE"),
        ('[preset]\nA.exact = "B"\nB.exact = "A"', "never ends"),
        ('[preset]\nA.exact = "TOT_INS / 2"', "write one like"),
        ('[preset]\nA.approximate = "TOT_INS"', "preset A.*go together"),
        ('[preset]\nA.exakt = "TOT_INS"', "preset A.*exakt"),
        ("[native]\nA = -1", ">= 0"),
        ('extends = ["nope"]', "no table 'nope'"),
        ('extends = ["model"]', "no table 'model'"),
        ("#" * (1 << 21), "1 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_table_is_refused_and_not_kept(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(hwcount.TableError, match=words) as caught:
        hwcount.load_events(tmp_path / "bad.toml")
    assert "bad.toml" in str(caught.value)
    assert resolve("PAGE_FAULTS").parts
