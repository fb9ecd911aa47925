"""hwcount's logger. Importing this module applies HWCOUNT_LOG."""

import logging
import os

logger = logging.getLogger("hwcount")


def _print_from(level_name: str) -> None:
    handler = logging.StreamHandler()
    level = logging.getLevelNamesMapping().get(level_name.upper())
    if level is None:
        complaint = (
            f"hwcount: HWCOUNT_LOG={level_name!r} is ignored. "
            "Set it to debug, info, warning, error or critical."
        )
        handler.handle(logging.makeLogRecord({"msg": complaint}))
        return
    handler.setFormatter(logging.Formatter("hwcount[%(process)d] %(levelname)s: %(message)s"))
    handler.setLevel(level)
    logger.addHandler(handler)
    logger.setLevel(level or logging.DEBUG)  # NOTSET would mean the root logger's level


# With no handler at all, `logging` prints warnings and errors itself.
logger.addHandler(logging.NullHandler())
if _wanted := os.environ.get("HWCOUNT_LOG", "").strip():
    _print_from(_wanted)
