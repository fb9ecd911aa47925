"""What helps where threads use the same bytes, by the pattern in which they use them."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import takewhile

from hwcount.analysis.advice.subject import AdviceInput
from hwcount.analysis.replay.uses import Use, grouped, regular_threads, weight_of
from hwcount.data.access_ops import READ

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NOT_A_LOCK = re.compile(r"lock_?(free|less)", re.IGNORECASE)
_SWAP = re.compile(r"\b(xchg|swp)")
_MAIN_PART = 0.9  # of the weight. Addresses beyond that are strays, and do not shape the pattern.
_FEW_ADDRESSES = 4
_MIN_POLLING_PART = 0.25


class Pattern(Enum):
    WAIT = "Threads wait for each other here: balance their work, or synchronise less often."
    LOCK = "Take the lock less often: do more work each time, or split it into several."
    REFERENCES = (
        "This is a reference count: let each thread take one reference and keep it, and pass "
        "the object on without counting."
    )
    QUEUE = (
        "These work as a queue's indices: let each side keep a private copy of the other's, and "
        "read the real one only when the queue seems full or empty."
    )
    POLLING = (
        "Threads keep reading what another writes, as in a barrier or a spin-wait: synchronise "
        "less often, or pause between the reads."
    )
    COUNTER = (
        "If it is a counter or a total, accumulate locally and combine the results at the end."
    )
    HAND_OVER = "One thread writes what another reads: hand the data over in larger batches."
    TABLE = "Give each thread its own copy and merge them at the end, or its own part of the data."


_WORDS = {
    Pattern.WAIT: "barrier cond condvar latch",
    Pattern.LOCK: """mutex rwmutex lock locks unlock trylock spinlock rwlock rdlock wrlock critical
        sem semaphore futex""",
    Pattern.REFERENCES: "refs refcount refcnt references incref decref counted",
}
_PHRASES_OF_REFERENCES = re.compile(r"\b(ref|reference|use) (count|cnt)\b|\barc inner\b")
_INDEX_WORDS = {"head", "tail"}


def words_of(names: Iterable[str]) -> list[str]:
    """Splits names at underscores and at changes of case."""
    return [word.lower() for word in _WORD.findall(_NOT_A_LOCK.sub("", " ".join(names)))]


def _pattern_named(names: Iterable[str]) -> Pattern | None:
    words = words_of(names)
    for pattern, telling in _WORDS.items():
        if not set(words).isdisjoint(telling.split()):
            return pattern
    return Pattern.REFERENCES if _PHRASES_OF_REFERENCES.search(" ".join(words)) else None


def names_a_lock(names: Iterable[str]) -> bool:
    return _pattern_named(names) is Pattern.LOCK


def _pattern_by_names(finding: AdviceInput, busiest: Use) -> Pattern | None:
    """The data's own name counts first. Of the user's functions, only the innermost counts."""
    frames = finding.frames(busiest)
    in_library = list(takewhile(lambda frame: frame.library, frames))
    # A template's arguments and a function's parameters say nothing of what it does.
    functions = [
        re.sub(r"<.*>|(?<=\w)\(.*", " ", frame.function) for frame in in_library or frames[:1]
    ]
    field = [step.text for step in busiest.steps] or [finding.object.name or ""]
    types = [finding.layout_of(step).name.partition("<")[0] for step in busiest.steps]
    if in_library and (pattern := _pattern_named(functions)):
        return pattern
    groups = (field[-1:], types[-1:], functions, field + types)
    return next(filter(None, map(_pattern_named, groups)), None)


def _main_addresses(uses: Sequence[Use]) -> list[list[Use]]:
    addresses = sorted(grouped(uses, lambda use: use.address), key=weight_of, reverse=True)
    wanted = _MAIN_PART * weight_of(uses)
    for count, own in enumerate(addresses, 1):
        wanted -= weight_of(own)
        if wanted <= 0:
            return addresses[:count]
    return addresses


def _writers(uses: Sequence[Use]) -> set[int]:
    return regular_threads([use for use in uses if use.writes])


def _have_different_roles(uses: Sequence[Use]) -> bool:
    """Returns whether most of the uses are by code that only one of the threads runs."""
    alone = [own for own in grouped(uses, lambda use: use.code) if len(regular_threads(own)) == 1]
    return 2 * sum(map(weight_of, alone)) > weight_of(uses)


def _is_swap(finding: AdviceInput, use: Use) -> bool:
    catalogue = finding.recording.catalogue
    code = catalogue.code[use.code]
    listing = catalogue.disassembly.get(code.function_id, [])
    return any(one.offset == code.offset and _SWAP.search(one.text) for one in listing)


def _is_taken_and_released(finding: AdviceInput, uses: Sequence[Use]) -> bool:
    """A lock is taken by an exchange, and given back by a plain store, which is seldom seen."""
    ops = finding.recording.accesses.op
    exchanges = [use for use in uses if use.writes and ops[use.access] & READ]
    stores = [use for use in uses if not ops[use.access] & READ]
    if len(_writers(exchanges)) < 2:
        return False
    return len(_writers(stores)) > 1 or _is_swap(finding, exchanges[0])


def _polling_weight(finding: AdviceInput, uses: Sequence[Use]) -> float:
    """Returns that of the reads on source lines that write nothing, unlike that of a `count++`."""
    lines = grouped(uses, finding.own_frame)
    return sum(weight_of(own) for own in lines if not any(use.writes for use in own))


def _pattern_by_shape(finding: AdviceInput, uses: Sequence[Use]) -> Pattern:
    addresses = _main_addresses(uses)
    have_one_writer = all(len(_writers(own)) < 2 for own in addresses)
    is_many = len(addresses) > max(_FEW_ADDRESSES, finding.replay.threads)
    # Among many elements, the samples of each are too few. So those of one member are pooled.
    member = [use for use in uses if use.steps[-1:] == uses[0].steps[-1:]]
    if _is_taken_and_released(finding, member if uses[0].steps else addresses[0]):
        return Pattern.LOCK
    if is_many:
        is_handed_over = have_one_writer and _have_different_roles(uses)
        return Pattern.HAND_OVER if is_handed_over else Pattern.TABLE
    fields = words_of(step.text for own in addresses for step in own[0].steps[-1:])
    are_two_sided = len(addresses) > 1 and len(_writers(uses)) > 1 and _have_different_roles(uses)
    if have_one_writer and (are_two_sided or _INDEX_WORDS.intersection(fields)):
        return Pattern.QUEUE
    is_polled = _polling_weight(finding, uses) >= _MIN_POLLING_PART * weight_of(uses)
    if is_polled or (len(_writers(uses)) == 1 and _have_different_roles(uses)):
        return Pattern.POLLING
    return Pattern.COUNTER


def advise_on_true_sharing(finding: AdviceInput, uses: Sequence[Use]) -> str:
    """`uses` are those of the shared bytes, the busiest first."""
    pattern = _pattern_by_names(finding, uses[0]) or _pattern_by_shape(finding, uses)
    if finding.openmp and pattern in (Pattern.COUNTER, Pattern.TABLE):
        return "Accumulate locally or in a reduction clause, and combine the results at the end."
    return pattern.value
