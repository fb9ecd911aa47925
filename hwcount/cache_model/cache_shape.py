"""The cache that `--cache` asks for."""

import re
from typing import NamedTuple

from hwcount.errors import UsageError
from hwcount.kernel.host.caches import host_caches

MAX_CACHE = 64 << 20


class CacheShape(NamedTuple):
    size: int
    ways: int


def _host_cache() -> CacheShape:
    for cache in host_caches():
        if cache.level == 1 and cache.kind != "instruction" and cache.size and cache.ways:
            return CacheShape(cache.size, cache.ways)
    raise UsageError("this machine does not describe its caches; give one such as --cache 32K,8")


def cache_shape(text: str, line_size: int) -> CacheShape:
    found = re.fullmatch(r"(\d{1,10}) ?([KM]?)(?:I?B)?, ?(\d{1,7})", str(text).strip().upper())
    if str(text).strip().lower() == "host":
        shape = _host_cache()
    elif found:
        shape = CacheShape(int(found[1]) << {"": 0, "K": 10, "M": 20}[found[2]], int(found[3]))
    else:
        raise UsageError(f"a cache is SIZE,WAYS, such as 32K,8, or host; not {text!r}")
    if not 0 < shape.size <= MAX_CACHE or not shape.ways or shape.size % (shape.ways * line_size):
        raise UsageError(
            f"a cache must be a whole number of sets of {shape.ways} lines of {line_size} bytes, "
            f"and {MAX_CACHE >> 20} MiB at most"
        )
    return shape
