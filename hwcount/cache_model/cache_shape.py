"""The cache that `--cache` asks for."""

import re
from typing import NamedTuple

from hwcount.errors import UsageError
from hwcount.kernel.host.caches import host_caches

_MAX_CACHE_BYTES = 64 << 20
_SIZE_AND_WAYS = re.compile(r"(?P<size>\d{1,10}) ?(?P<unit>[KM]?)(?:I?B)?, ?(?P<ways>\d{1,7})")
_UNIT_BYTES = {"": 1, "K": 1 << 10, "M": 1 << 20}


class CacheShape(NamedTuple):
    size: int
    ways: int


def _host_cache() -> CacheShape:
    for cache in host_caches():
        if cache.level == 1 and cache.kind != "instruction" and cache.size and cache.ways:
            return CacheShape(cache.size, cache.ways)
    raise UsageError("this machine does not describe its caches; give one such as --cache 32K,8")


def _parse_shape(text: str) -> CacheShape:
    words = str(text).strip().upper()
    if words == "HOST":
        return _host_cache()
    if match := _SIZE_AND_WAYS.fullmatch(words):
        return CacheShape(int(match["size"]) * _UNIT_BYTES[match["unit"]], int(match["ways"]))
    raise UsageError(f"a cache is SIZE,WAYS, such as 32K,8, or host; not {text!r}")


def cache_shape(text: str, line_size: int) -> CacheShape:
    """Returns the cache that a text such as "32K,8" or "host" describes, or raises UsageError."""
    shape = _parse_shape(text)
    has_whole_sets = shape.ways > 0 and shape.size % (shape.ways * line_size) == 0
    if not (has_whole_sets and 0 < shape.size <= _MAX_CACHE_BYTES):
        raise UsageError(
            f"a cache must be a whole number of sets of {shape.ways} lines of {line_size} bytes, "
            f"and {_MAX_CACHE_BYTES >> 20} MiB at most"
        )
    return shape
