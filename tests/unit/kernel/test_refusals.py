"""The reasons that are given when perf_event_open refuses."""

import errno
import re

import pytest

from hwcount.kernel.perf.refusals import explain_refusal


@pytest.mark.parametrize(
    ("code", "settings", "kernel_mode", "words"),
    [
        (errno.EACCES, {"paranoid": 2}, True, "perf_event_paranoid=1"),
        (errno.EACCES, {"paranoid": 3}, False, r"3 \(Debian.*perf_event_paranoid=2"),
        (errno.EACCES, {"paranoid": 4, "seccomp": 2}, False, r"4 \(Ubuntu.*paranoid=2"),
        (errno.EPERM, {"paranoid": 4, "seccomp": 2}, False, "seccomp.*--cap-add PERFMON"),
        (errno.EACCES, {"paranoid": 1}, False, "SELinux"),
        (errno.EMFILE, {}, False, "ulimit -n"),
    ],
)
def test_refusals_are_told_apart(fake_machine, code, settings, kernel_mode, words):
    fake_machine("zen4", **settings)
    assert re.search(words, explain_refusal(OSError(code, ""), None, kernel_mode))
