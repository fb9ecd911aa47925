"""A damaged table of events is refused with its cause."""

import pytest

import hwcount


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xef\xbb\xbf\r\n", "is empty"),
        ("[native]".encode("utf-16"), "not UTF-8"),
        (("#" + "é" * 600_000).encode(), "1 MiB"),
        (b"[native]\nL2_LINES_IN.ALL = 1", "native L2_LINES_IN.*needs quotes"),
        (b'[core.mine]\nnative.FILLS = "0x1ff1"', "core mine: native FILLS.*got `str`"),
    ],
    ids=lambda value: value[:24],
)
def test_table_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(hwcount.TableError, match=cause):
        hwcount.load_events(tmp_path / "mine.toml")
