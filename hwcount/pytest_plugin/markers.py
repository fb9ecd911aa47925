"""Checks round a test's body. One that cannot be made skips the test, once its body has passed."""

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

import pytest

import hwcount
from hwcount.defaults import MIN_SHARE
from hwcount.pytest_plugin import baselines

MARKERS = (
    "no_false_sharing(min_share=0.01, source='auto', inconclusive='skip', baseline=None): fail on "
    "false sharing in this process; inconclusive may also be 'fail' or 'pass'",
    "limit_count(event, at_most): fail if this process's threads count more of the event",
)


@contextmanager
def failing_clearly() -> Iterator[None]:
    """Turns an error in a marker's arguments into a failure that shows their usage."""
    try:
        yield
    except (hwcount.Error, TypeError) as error:
        usage = "; ".join(line.partition(":")[0] for line in MARKERS)
        message = f"bad hwcount marker: {error}\nThe markers are {usage}."
        raise pytest.fail.Exception(message, pytrace=False) from None


@contextmanager
def _variables_of(function: Any) -> Iterator[dict[str, Any]]:
    """Yields a dict. After the block, it holds the variables of the function's first call."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    frames: list[FrameType] = []
    variables: dict[str, Any] = {}

    def catch_frame(frame: FrameType, *_: object) -> None:
        if frame.f_code is code:
            frames.append(frame)
            sys.setprofile(None)

    if sys.getprofile() is None:  # another profiler is left alone
        sys.setprofile(catch_frame)
    try:
        yield variables
    finally:
        if sys.getprofile() is catch_frame:
            sys.setprofile(None)
    for frame in frames:
        variables |= {**frame.f_globals, **frame.f_locals}


@contextmanager
def check_sharing(
    item: pytest.Function,
    reasons_to_skip: list[str],
    min_share: float = MIN_SHARE,
    source: str = "auto",
    inconclusive: str = "skip",
    baseline: str | os.PathLike[str] | None = None,
) -> Iterator[None]:
    from hwcount.symbols.data.buffers import arrays_among

    if inconclusive not in ("skip", "fail", "pass"):
        raise hwcount.UsageError(f"inconclusive is 'skip', 'fail' or 'pass', not {inconclusive!r}")
    files = item.config.pluginmanager.get_plugin(baselines.NAME)
    assert isinstance(files, baselines.Baselines)
    accepted = files.file_for(item, baseline)
    with ExitStack() as sampling:
        try:
            block = hwcount.sharing(min_share=min_share, source=source, baseline=accepted)
            profile = sampling.enter_context(block)
        except hwcount.SourceUnavailable as error:
            reasons_to_skip.append(f"False sharing was not ruled out: {error}.")
            yield
            return
        with _variables_of(item.obj) as variables:
            yield
        for buffer in reversed(arrays_among(variables)):
            profile.name(buffer.name, variables[buffer.name])
    verdict = files.verdict_of(item, profile)
    is_inconclusive = verdict == "inconclusive"
    if verdict == "false_sharing" or (is_inconclusive and inconclusive == "fail"):
        pytest.fail(profile.to_text(), pytrace=False)
    if is_inconclusive and inconclusive == "skip":
        reasons_to_skip.append(f"False sharing was not ruled out. {profile.notes[0]}")
