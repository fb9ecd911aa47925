"""Every error that hwcount raises on purpose."""

from typing import Any


class Error(Exception):
    """This is the base of hwcount's errors. Its message names the cause, in a user's terms."""


class UsageError(Error, ValueError):
    """An argument is out of range or contradicts another."""


class CommandNotFound(Error):
    """The command to run does not exist."""


class CommandNotRunnable(Error):
    """The command exists but cannot be executed."""


class TimedOut(Error):
    """A command outlasted its time limit, and was killed."""


class NotMeasured(Error, KeyError):
    """A result was asked for an event or a region that it does not hold."""


class SourceUnavailable(Error):
    """This machine or this user cannot collect samples in the way that was asked."""


class UnknownEvent(UsageError):
    """No event has this name."""


class EventUnavailable(Error):
    """An event exists, but cannot be counted on this machine or by this user."""


class TableError(Error):
    """An event table cannot be read, or does not hold together."""


class BaselineError(Error):
    """A baseline cannot be read, or added to."""


class RecordingError(Error):
    """A file is not a recording that this version can read."""


class OutputError(Error):
    """A result cannot be written."""

    result: Any = None  # what `sharing` or `stat` would have returned, if `output` failed
