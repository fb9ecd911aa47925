"""A fault is an exception that hwcount did not foresee. It should cost only the step at hand."""

import os
import traceback
from pathlib import PurePath

from hwcount._util.log import logger


def report_fault(error: Exception, task: str) -> str:
    """Logs the exception, and returns a clause that describes it to the user.

    It is raised again if HWCOUNT_STRICT is set, as it is in tests.
    """
    if os.environ.get("HWCOUNT_STRICT"):
        raise error
    logger.error("A fault in hwcount itself stopped it %s.", task, exc_info=error)
    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    place = f"{PurePath(frame.f_code.co_filename).name}:{line}"
    return (
        f"a fault in hwcount itself stopped it {task} ({type(error).__name__} at {place}: {error})"
    )
