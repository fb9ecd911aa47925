"""How much of the sharing in each function a finding's fix would remove."""

from collections import Counter
from collections.abc import Iterable

from hwcount.analysis.results import Access, Finding, count_with_invalidations
from hwcount.data.recording import Recording


def _count_by_function(accesses: Iterable[Access], function_at: dict[int, int]) -> Counter[int]:
    # One finding's neighbour may be another's own access, which must count only once.
    distinct: dict[tuple[object, ...], Access] = {}
    for one in accesses:
        distinct.setdefault((one.pid, one.ip, one.address, one.size, one.op, one.kind), one)
    counts: Counter[int] = Counter()
    for access in distinct.values():
        counts[function_at[access.ip]] += count_with_invalidations(access)
    return +counts


def function_parts(recording: Recording, findings: list[Finding]) -> list[dict[int, float]]:
    """Returns, for each finding, its part of each function that has any sharing, by function id.

    Moving an object off a line also ends the false sharing of its neighbours there.
    """
    function_at = {code.ip: code.function_id for code in recording.catalogue.code}
    own = [access for finding in findings for access in finding.accesses]
    neighbours = [access for finding in findings for access in finding.neighbours]
    totals = _count_by_function([*own, *neighbours], function_at)

    all_parts = []
    for finding in findings:
        false = [one for one in (*finding.accesses, *finding.neighbours) if one.kind == "false"]
        removed = _count_by_function(false, function_at)
        all_parts.append({key: min(removed[key] / total, 1) for key, total in totals.items()})
    return all_parts
