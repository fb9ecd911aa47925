"""What can be counted when unlike cores stand behind one PMU, and so get the same codes."""

from collections.abc import Sequence

from hwcount.events.host import CoreKind, all_core_kinds
from hwcount.events.presets import Formula
from hwcount.kernel.host import core_types
from hwcount.kernel.host.topology import cpu_list
from hwcount.kernel.perf.attr import TYPE_CACHE

RAW_CAVEAT = "P-cores and E-cores both get this code, and it may mean something else on each"


def are_mixed(kinds: Sequence[CoreKind]) -> bool:
    """Returns whether these are unlike cores behind one PMU."""
    return len(kinds) > 1 and kinds[0].shares_pmu


def mean_the_same(kinds: Sequence[CoreKind], formulas: Sequence[Formula]) -> bool:
    """Returns whether each kind's formula comes to the same codes, with the same meaning."""
    in_codes = set()
    for kind, formula in zip(kinds, formulas, strict=True):
        in_codes.add(frozenset((factor, kind.core.codes[name]) for factor, name in formula.terms))
    if len(in_codes) != 1:
        return False
    # The kernel's generic hardware events are architectural, but it takes the codes of its generic
    # cache events from one kind of core.
    return all(code.type != TYPE_CACHE for _, code in in_codes.pop())


def why_not_shared(able: Sequence[CoreKind]) -> str:
    """Returns the reason and a remedy. `able` are the kinds that could count the event alone."""
    cause = "P-cores and E-cores have no code for it in common"
    if core_types.is_virtual():
        return (
            f"{cause}, and this VM's CPUs may run on either; count on the host, or, if the host "
            "keeps the VM on one kind, name the raw code that `hwcount events --cpu` shows"
        )
    remedy = "use a kernel that has a PMU for each kind"
    for kind in able:
        others = (other.cpus for other in all_core_kinds() if other is not kind)
        if certain := kind.cpus.difference(*others):
            remedy = f"bind the whole process with taskset -c {cpu_list(certain)}, or {remedy}"
            break
    return f"{cause}, and this kernel shows one PMU for both; {remedy}"


def binding_notes(kinds: Sequence[CoreKind]) -> list[str]:
    """Returns a warning if the codes hold only while the process stays on one kind of core."""
    if len(kinds) > 1 or not kinds[0].shares_pmu:
        return []
    return [
        f"The codes are those of CPUs {cpu_list(kinds[0].cpus)}, to which the process was bound. "
        "This kernel cannot show whether a thread left them, which would make its counts wrong."
    ]
