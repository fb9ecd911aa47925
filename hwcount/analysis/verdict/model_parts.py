"""What the cache model's counts can and cannot say about a part of a run.

The model keeps all its counts by instruction and thread. By time and by data it keeps only the
sharing, and its time passes in slots.
"""

from collections.abc import Sequence
from dataclasses import replace

from hwcount.analysis.classify import thresholds
from hwcount.analysis.explore.regions import RegionCoverage
from hwcount.analysis.verdict.sufficiency import NOTHING_CHOSEN, Sufficiency
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.tables import ModelCounts

_MAX_NAMED_REGIONS = 3
_NEARLY_ALL = 0.99
_ONLY_SHARING = (
    "The model keeps accesses and cold, capacity and conflict misses by code and by thread, and "
    "not by region, time or data."
)
_NOTHING_KEPT = f"{_ONLY_SHARING} One thread has no other misses, so use `--function` instead."
_NO_SLOT = "The model keeps time only in whole slots, and each lasts 2 ms or more."


def _duration(nanoseconds: int) -> str:
    if nanoseconds >= 1e9:
        return f"{nanoseconds / 1e9:,.1f} s"
    if nanoseconds >= 1e6:
        return f"{nanoseconds / 1e6:.1f} ms"
    return f"{nanoseconds / 1e3:.1f} microseconds"


def _why_unresolved(region: RegionCoverage) -> str:
    if not region.time:
        return f"No thread that the model saw has a recorded visit to region {region.name}."
    return (
        f"Region {region.name} is too short to hold a whole slot of the model's time. Its longest "
        f"visit took {_duration(region.longest_visit)}, when a slot lasted "
        f"{_duration(region.slot_length)}."
    )


def _why_empty(regions: Sequence[RegionCoverage]) -> str:
    if not regions:
        return f"{NOTHING_CHOSEN} {_NO_SLOT}"
    if any(region.time_in_whole_slots for region in regions):
        return f"{NOTHING_CHOSEN} Its threads waited, or ran code that this source does not see."
    return _why_unresolved(max(regions, key=lambda region: region.longest_visit))


def _unresolved_names(regions: Sequence[RegionCoverage]) -> str:
    names = [region.name for region in regions if not region.time_in_whole_slots]
    text = ", ".join(names[:_MAX_NAMED_REGIONS])
    if len(names) > _MAX_NAMED_REGIONS:
        text += f" and {len(names) - _MAX_NAMED_REGIONS:,} more"
    return text


def _check_regions(regions: Sequence[RegionCoverage], found: Sufficiency) -> None:
    """Adds what there is to say about the time that lay outside whole slots."""
    if names := _unresolved_names(regions):
        found.caveats.append(
            f"Of the chosen regions, these hold no whole slot and were not measured: {names}."
        )
    time = sum(region.time for region in regions)
    part = sum(region.time_in_whole_slots for region in regions) / time if time else 1
    if part >= _NEARLY_ALL:
        return
    share = f"{part:.0%}" if part >= 0.01 else "under 1%"
    message = (
        f"The counts cover {share} of the time in the chosen regions. The rest does not fill whole "
        "slots of the model's time, and was not measured."
    )
    if part < thresholds.CLEAN_RESOLVED_REGION_PART:
        found.doubts.insert(0, Doubt(Cause.TOO_FEW_SAMPLES, message))
    else:
        found.caveats.append(message)


def check_modelled_part(
    part: ModelCounts, whole: Sufficiency, regions: Sequence[RegionCoverage], single_threaded: bool
) -> Sufficiency:
    found = whole.for_part()
    has_no_count_to_keep = part.only_sharing and single_threaded
    if not len(part.instruction_totals):
        reason = _why_empty(regions)
        if has_no_count_to_keep:  # so that nobody lengthens the region in vain
            reason += f" {_NOTHING_KEPT}"
        found.doubts.insert(0, Doubt(Cause.TOO_FEW_SAMPLES, reason))
        return replace(found, not_measured=reason)
    if has_no_count_to_keep:
        return replace(found, caveats=[_NOTHING_KEPT, *found.caveats], not_measured=_NOTHING_KEPT)
    _check_regions(regions, found)
    if part.only_sharing:
        found.caveats.append(f"Only sharing was measured in this part. {_ONLY_SHARING}")
    return found
