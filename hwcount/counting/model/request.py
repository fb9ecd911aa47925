"""Where the user wants counts to come from."""

import os
from typing import Literal, NamedTuple, TypeAlias

from hwcount.cache_model.cache_shape import cache_levels
from hwcount.defaults import COUNT_PLACES, COUNT_SOURCES
from hwcount.errors import UsageError
from hwcount.kernel.shared.count_kinds import CacheLevel

Source: TypeAlias = Literal["hardware", "model", "auto"]
By: TypeAlias = Literal["function", "line"]

SOURCE_VARIABLE = "HWCOUNT_COUNT_SOURCE"
# These are the same everywhere, so that counts repeat from one machine to the next.
DEFAULT_L1 = CacheLevel(32 << 10, 8)
DEFAULT_L2 = CacheLevel(1 << 20, 16)


class CountRequest(NamedTuple):
    source: str = "hardware"
    l1: CacheLevel = DEFAULT_L1
    l2: CacheLevel = DEFAULT_L2
    has_own_cache: bool = False
    by: str | None = None
    program: str | None = None  # the command's first word, if a command is counted


def chosen_source(source: str | None) -> str:
    """Returns the source that was given, or else the default."""
    origin = "the source of counts"
    if source is None:
        origin, source = SOURCE_VARIABLE, os.environ.get(SOURCE_VARIABLE) or "hardware"
    if source not in COUNT_SOURCES:
        raise UsageError(f"{origin} must be hardware, model or auto, not {source!r}")
    return source


def count_request(
    source: str | None, cache: str | None, by: str | None = None, program: str | None = None
) -> CountRequest:
    """Returns the request that the user's arguments make, or raises UsageError."""
    source = chosen_source(source)
    if by is not None and by not in COUNT_PLACES:
        raise UsageError(f"counts can be given by function or by line, not by {by!r}")
    if source == "hardware" and cache is not None:
        raise UsageError("a cache is for the model, so the source must be model or auto")
    if source == "hardware" and by is not None:
        raise UsageError(
            f"only the model counts by {by}, so the source must be model or auto. "
            "`hwcount.sample` tells where a hardware event falls."
        )
    request = CountRequest("model" if by else source, by=by, program=program)
    if cache is None:
        return request
    l1, l2 = cache_levels(cache)
    return request._replace(l1=l1, l2=l2 or DEFAULT_L2, has_own_cache=True)
