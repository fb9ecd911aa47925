"""Where programs are built."""

import os
from types import SimpleNamespace

import pytest

import hwcount
from hwcount._util.build_folders import build_folder


def test_noexec_everywhere_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_flag=os.ST_NOEXEC))
    with pytest.raises(hwcount.Error, match=r"/tmp \(mounted noexec\).*Set TMPDIR"), build_folder():
        pass
