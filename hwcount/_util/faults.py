"""A fault is an exception that hwcount did not foresee. It should cost only the step at hand."""

import os
import traceback
from pathlib import PurePath

from hwcount._util.log import logger


def is_strict() -> bool:
    """Returns whether a fault is to be raised again, as it is in tests."""
    return bool(os.environ.get("HWCOUNT_STRICT"))


def summarize_fault(error: Exception) -> str:
    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    return f"{type(error).__name__} at {PurePath(frame.f_code.co_filename).name}:{line}"


def report_fault(error: Exception, task: str) -> str:
    """Logs the exception, and returns a clause that describes it to the user."""
    if is_strict():
        raise error
    logger.error("A fault in hwcount itself stopped it %s.", task, exc_info=error)
    return f"a fault in hwcount itself stopped it {task} ({summarize_fault(error)}: {error})"
