"""The caches that a count was modelled with. Counts from different caches are not comparable."""

from collections.abc import Sequence
from dataclasses import dataclass

from hwcount.cache_model.cache_shape import describe_level
from hwcount.kernel.shared.count_kinds import CacheLevel, ModelSettings, Part


@dataclass(frozen=True)
class ModelledCache:
    size: int  # in bytes
    ways: int


def caches_in_use(settings: ModelSettings) -> list[ModelledCache]:
    """Returns no cache, or the L1, or the L1 and the L2."""
    levels = ((Part.L1, settings.l1), (Part.L2, settings.l2))
    return [ModelledCache(*level) for part, level in levels if settings.parts & part]


def _spell_size(size: int) -> str:
    for unit, unit_bytes in (("M", 1 << 20), ("K", 1 << 10)):
        if size % unit_bytes == 0:
            return f"{size // unit_bytes}{unit}"
    return str(size)


def spell_caches(caches: Sequence[ModelledCache]) -> str:
    """Returns them as `--cache` takes them, such as "32K,8:1M,16"."""
    return ":".join(f"{_spell_size(cache.size)},{cache.ways}" for cache in caches)


def cache_notes(caches: Sequence[ModelledCache]) -> list[str]:
    levels = " and ".join(
        f"an L{number} cache of {describe_level(CacheLevel(cache.size, cache.ways))}"
        for number, cache in enumerate(caches, 1)
    )
    return [f"In the model, each thread has {levels}. Nothing is prefetched."] if caches else []
