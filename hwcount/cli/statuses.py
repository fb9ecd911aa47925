"""Exit statuses."""

from hwcount.errors import CommandNotFound, CommandNotRunnable, Error

FAILED_CHECK = 1
BAD_INPUT = 2
# A verb that runs a command passes its status on, so its own are those of env and of a shell.
OWN_FAILURE = 125
NOT_RUNNABLE = 126
NOT_FOUND = 127


def status_of(error: Error, failure: int) -> int:
    if failure != OWN_FAILURE:
        return failure
    return {CommandNotRunnable: NOT_RUNNABLE, CommandNotFound: NOT_FOUND}.get(type(error), failure)
