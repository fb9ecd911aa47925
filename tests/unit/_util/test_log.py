"""HWCOUNT_LOG, and an application's own logging."""

import os
import sys

import pytest
from support import run

RECORDS = """
from hwcount._util.log import logger
logger.debug("small")
logger.error("large")
"""


def printed(code, level=None):
    environment = {name: value for name, value in os.environ.items() if name != "HWCOUNT_LOG"}
    if level is not None:
        environment["HWCOUNT_LOG"] = level
    return run(sys.executable, "-c", code, env=environment)


@pytest.mark.parametrize(
    ("level", "words"),
    [(None, []), ("", []), ("debug", ["small", "large"]), ("Warning", ["large"])],
)
def test_level_picks_the_records_and_the_root_logger_is_left_alone(level, words):
    result = printed(RECORDS + "print(logger.root.handlers, logger.root.level)", level)
    assert [line.split()[-1] for line in result.stderr.splitlines()] == words
    assert result.stdout == "[] 30\n"


@pytest.mark.parametrize("level", ["loud", "1", "%s"])
def test_bad_level_gets_one_message(level):
    (message,) = printed(RECORDS, level).stderr.splitlines()
    assert f"HWCOUNT_LOG={level!r} is ignored" in message


def test_application_gets_the_records():
    setup = "import logging, sys; logging.basicConfig(level='DEBUG', stream=sys.stdout)"
    result = printed(setup + RECORDS)
    assert (result.stdout, result.stderr) == ("DEBUG:hwcount:small\nERROR:hwcount:large\n", "")
