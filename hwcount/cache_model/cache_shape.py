"""The cache that `--cache` asks for."""

import re

from hwcount.errors import UsageError
from hwcount.kernel.host.caches import host_caches
from hwcount.kernel.shared.count_kinds import LINE_BYTES, CacheLevel

_MAX_CACHE_BYTES = 64 << 20
_MAX_COUNTED_WAYS = 1024  # each miss looks at them all
_SIZE_AND_WAYS = re.compile(r"(?P<size>\d{1,10}) ?(?P<unit>[KMG]?)(?:I?B)?, ?(?P<ways>\d{1,7})")
_UNIT_BYTES = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def _host_level(level: int) -> CacheLevel:
    for cache in host_caches():
        if cache.level == level and cache.kind != "instruction" and cache.size and cache.ways:
            return CacheLevel(cache.size, cache.ways)
    raise UsageError("this machine does not describe its caches; give one such as --cache 32K,8")


def _parse_level(text: str) -> CacheLevel | None:
    match = _SIZE_AND_WAYS.fullmatch(text.strip().upper())
    if not match:
        return None
    return CacheLevel(int(match["size"]) * _UNIT_BYTES[match["unit"]], int(match["ways"]))


def _checked(level: CacheLevel, line_size: int) -> CacheLevel:
    has_whole_sets = level.ways > 0 and level.size % (level.ways * line_size) == 0
    if not (has_whole_sets and 0 < level.size <= _MAX_CACHE_BYTES):
        raise UsageError(
            f"a cache must be a whole number of sets of {level.ways} lines of {line_size} bytes, "
            f"and {_MAX_CACHE_BYTES >> 20} MiB at most"
        )
    return level


def _is_host(text: str) -> bool:
    return str(text).strip().lower() == "host"


def cache_shape(text: str, line_size: int) -> CacheLevel:
    """Returns the cache that a text such as "32K,8" or "host" describes, or raises UsageError."""
    level = _host_level(1) if _is_host(text) else _parse_level(str(text))
    if not level:
        raise UsageError(f"a cache is SIZE,WAYS, such as 32K,8, or host; not {text!r}")
    return _checked(level, line_size)


def cache_levels(text: str) -> tuple[CacheLevel, CacheLevel | None]:
    """Returns the counting model's L1, and its L2 if a text such as "32K,8:1M,16" gives one."""
    if _is_host(text):
        parsed: list[CacheLevel | None] = [_host_level(1), _host_level(2)]
    else:
        parsed = [_parse_level(part) for part in str(text).split(":", 1)]
    levels = [_checked(level, LINE_BYTES) for level in parsed if level]
    if len(levels) < len(parsed):
        raise UsageError(
            "a cache is SIZE,WAYS for L1, such as 32K,8, or 32K,8:1M,16 with L2, or host; "
            f"not {text!r}"
        )
    if any(level.ways > _MAX_COUNTED_WAYS for level in levels):
        raise UsageError(f"the counting model's caches have {_MAX_COUNTED_WAYS:,} ways at most")
    return levels[0], levels[1] if len(levels) > 1 else None


def describe_level(level: CacheLevel) -> str:
    """Returns a phrase such as "32 KiB with 8 ways"."""
    size = f"{level.size / 2**20:g} MiB" if level.size >> 20 else f"{level.size / 2**10:g} KiB"
    return f"{size} with {level.ways} {'way' if level.ways == 1 else 'ways'}"
