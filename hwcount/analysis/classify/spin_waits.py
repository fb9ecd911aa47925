"""Which samples are of spinning, and which spins show that threads hand data over."""

import numpy as np

from hwcount._util.columns import Column, distinct_values, sort_order
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import function_ids
from hwcount.analysis.classify.reasons import FALSE, TRUE, Reason, classes_of, with_reason
from hwcount.analysis.group_sums import (
    distinct_by_group,
    group_numbers,
    mean_of_own_group,
    sum_of_own_group,
)
from hwcount.data.access_ops import READ
from hwcount.data.recording import Recording


def _is_followed_alike(threads: Column, keys: Column) -> Column:
    """Returns, for each sample, whether its thread's next has the same key."""
    order = sort_order(threads)
    alike = np.zeros(len(threads), bool)
    alike[order[:-1]] = (np.diff(threads[order]) == 0) & (keys[order[1:]] == keys[order[:-1]])
    return alike


def spinning_samples(recording: Recording, access_classes: Column) -> Column:
    """Returns whether each sample is in a loop that its thread really went round."""
    samples, accesses, code = recording.samples, recording.accesses, recording.catalogue.code
    spinning = np.array([bool(one.spin) for one in code], bool)[samples.code]
    if not spinning.any():
        return spinning
    # Taking a free lock is no wait, and nor is a miss that a neighbour caused.
    is_update = (accesses.op != READ) & (access_classes != TRUE)
    spinning[accesses.sample[accesses.charged & (is_update | (access_classes == FALSE))]] = False

    functions = np.where(spinning, function_ids(recording)[samples.code], -1)
    stays = _is_followed_alike(samples.thread, functions)
    pauses = np.array([one.spin == "pause" for one in code], bool)[samples.code]
    loops = group_numbers(samples.thread, functions)
    goes_round = mean_of_own_group(loops, pauses) >= thresholds.MIN_PAUSE_PART
    # Some CPUs put nearly all of a pause's samples on the load after it.
    is_stalled = np.zeros(len(samples), bool)
    is_stalled[accesses.sample[accesses.charged & (access_classes == TRUE)]] = True
    pause_part = mean_of_own_group(group_numbers(functions), pauses)
    goes_round |= ~is_stalled & (pause_part >= thresholds.MIN_SEEN_PAUSE_PART)
    goes_round |= mean_of_own_group(loops, stays) >= thresholds.MIN_STAYING_PART
    spinning &= goes_round
    spinning &= ~np.isin(functions, _functions_that_poll_themselves(recording, spinning))
    return spinning


def _functions_that_poll_themselves(recording: Recording, spinning: Column) -> Column:
    """A thread cannot be waiting for a word that it keeps writing, and that no other touches."""
    samples, accesses = recording.samples, recording.accesses
    polls = polling_accesses(recording, spinning)
    rows = np.flatnonzero(np.isin(accesses.address, distinct_values(accesses.address[polls])))
    words, threads = group_numbers(accesses.address[rows]), samples.thread[accesses.sample[rows]]
    is_private = distinct_by_group(words, threads)[words] == 1
    is_poll = np.isin(rows, polls)
    is_store = (accesses.op[rows] != READ) & ~spinning[accesses.sample[rows]]
    functions = function_ids(recording)[accesses.code[rows[is_poll]]]
    loops = group_numbers(functions)
    # Each poll of a word takes an equal part of the stores to it.
    stores = sum_of_own_group(words, is_store & is_private) / sum_of_own_group(words, is_poll)
    store_part = mean_of_own_group(loops, stores[is_poll])
    # A thread that resets its flag after each real wait has few stores too, but stalls at the load.
    is_charged = np.zeros(len(samples), bool)
    is_charged[accesses.sample[accesses.charged]] = True
    at_access = mean_of_own_group(loops, is_charged[accesses.sample[rows[is_poll]]])
    is_own = store_part >= np.where(
        at_access < thresholds.MIN_STALLED_POLL_PART,
        thresholds.MIN_OWN_STORE_PART,
        thresholds.MAX_RESET_PART,
    )
    is_own &= mean_of_own_group(loops, is_private[is_poll]) > thresholds.MAJORITY_PART
    return distinct_values(functions[is_own])


def polling_accesses(recording: Recording, spinning: Column) -> Column:
    """Returns the rows of the accesses with which these samples' loops watch memory."""
    accesses, catalogue = recording.accesses, recording.catalogue
    in_loop = np.array([bool(one.spin) for one in catalogue.code], bool)[accesses.code]
    rows = np.flatnonzero(in_loop & spinning[accesses.sample])
    # Unoptimised code also reads its own frame there.
    on_stack = np.array([one.storage == "stack" for one in catalogue.objects], bool)
    is_local = on_stack[recording.blocks.object[recording.access_blocks[rows]]]
    has_other = np.zeros(len(recording.samples), bool)
    has_other[accesses.sample[rows[~is_local]]] = True
    polling: Column = rows[~is_local | ~has_other[accesses.sample[rows]]]
    return polling


def _is_answered(recording: Recording, spinning: Column) -> Column:
    """Returns which samples are of threads that do next to nothing but spin, if one of those was
    seen to store to a word that they watch. A store is so quick that it must be very frequent."""
    samples, accesses = recording.samples, recording.accesses
    spin_part = mean_of_own_group(group_numbers(samples.thread), spinning)
    only_spins = spin_part >= thresholds.MIN_ONLY_SPINNING_PART
    polls = polling_accesses(recording, spinning & only_spins)
    is_store = (accesses.op != READ) & (only_spins & ~spinning)[accesses.sample]
    is_stored = np.isin(accesses.address[is_store], accesses.address[polls])
    answered: Column = only_spins & is_stored.any()
    return answered


def _in_short_spins(threads: Column, polled: Column, is_answered: Column) -> Column:
    """Returns which samples are of spins that mostly end before the thread's next sample.

    `polled` has the address on which each sample spins, or 0.
    """
    spins = group_numbers(threads, polled)
    leaves = sum_of_own_group(spins, ~_is_followed_alike(threads, polled))
    counts = np.bincount(spins)[spins]
    by_chance = counts * (1 - counts / np.bincount(threads)[threads])
    least = np.maximum(thresholds.MIN_LEAVING_PART * by_chance, thresholds.MIN_SPINS_LEFT)
    is_short: Column = ((leaves >= least) | is_answered) & (polled != 0)
    is_short &= mean_of_own_group(threads, is_short) >= thresholds.MIN_SHORT_SPIN_PART
    return is_short


def _wait_for_each_other(recording: Recording, spinners: Column, addresses: Column) -> bool:
    """Threads that all watch one address, and never write it, wait for some other thread."""
    if len(spinners) < 2 or len(addresses) > 1:
        return len(spinners) > 1
    accesses = recording.accesses
    writes = accesses.sample[(accesses.address == addresses[0]) & (accesses.op != READ)]
    return bool(np.isin(recording.samples.thread[writes], spinners).any())


def _own_spins(recording: Recording, access_classes: Column) -> Column:
    """Returns whether each sample is of a spin in the program's own code."""
    is_own = np.array([not one.frames[-1].library for one in recording.catalogue.code], bool)
    spinning: Column = spinning_samples(recording, access_classes) & is_own[recording.samples.code]
    return spinning


def _mutual_short_spins(recording: Recording, spinning: Column) -> Column:
    """Returns the rows of the accesses with which threads keep making short spins for each other.

    Long spins are few transfers, and so are those that only one thread makes, which wait for the
    other's work.
    """
    samples, accesses = recording.samples, recording.accesses
    if not spinning.any():
        return np.flatnonzero(spinning)
    rows = polling_accesses(recording, spinning)
    polled = np.zeros(len(samples), np.uint64)
    polled[accesses.sample[rows]] = accesses.address[rows]
    is_short = _in_short_spins(samples.thread, polled, _is_answered(recording, spinning))
    spinners, addresses = (distinct_values(column[is_short]) for column in (samples.thread, polled))
    is_mutual = _wait_for_each_other(recording, spinners, addresses)
    mutual: Column = rows[is_short[accesses.sample[rows]] & is_mutual]
    return mutual


def _work_explains(recording: Recording, access_classes: Column, spins: Column) -> bool:
    """Returns whether these spinners work enough for one of them to be at work all the time.

    Time on memory that another of them touches is not work, since it may be the data's transfer.
    """
    samples, accesses = recording.samples, recording.accesses
    spinners = distinct_values(samples.thread[accesses.sample[spins]])
    of_spinners = np.isin(samples.thread, spinners)
    rows = np.flatnonzero(of_spinners[accesses.sample] & (accesses.address != 0))
    addresses, threads = accesses.address[rows], samples.thread[accesses.sample[rows]]
    is_shared = mean_of_own_group(group_numbers(addresses), threads) != threads
    works = of_spinners & ~spinning_samples(recording, access_classes)
    is_transfer = accesses.charged[rows] & (is_shared | (access_classes[rows] >= FALSE))
    works[accesses.sample[rows[is_transfer]]] = False
    at_work = works[of_spinners].mean() * len(spinners)
    return bool(at_work >= thresholds.MIN_THREADS_AT_WORK)


def with_hand_overs(recording: Recording, reasons: Column) -> Column:
    """A thread leaves a spin only when another has written there, though that store is seldom seen.

    If threads keep making short spins for each other, and at times none works, the transfers of
    that data are what they wait for.
    """
    classes = classes_of(reasons)
    spins = _mutual_short_spins(recording, _own_spins(recording, classes))
    if not len(spins) or _work_explains(recording, classes, spins):
        return reasons
    is_handed_over = np.zeros(len(reasons), bool)
    is_handed_over[spins] = True
    return with_reason(reasons, is_handed_over & (classes < FALSE), Reason.SPIN_ENDED)


def _doubt_about_constant_spins(recording: Recording, spinning: Column) -> str | None:
    """Threads that do little but spin need many samples to be seen leaving their loops."""
    outside = np.count_nonzero(~spinning)
    if outside >= thresholds.CLEAN_SAMPLES_OUTSIDE_SPINS:
        return None
    threads = recording.samples.thread
    spinners = distinct_values(threads[spinning])
    # A thread that does not come back to its loop made one long wait, as at a starting gate.
    positions = (np.flatnonzero(spinning[threads == spinner]) for spinner in spinners)
    if not any((np.diff(own) > 1).any() for own in positions):
        return None
    addresses = distinct_values(recording.accesses.address[polling_accesses(recording, spinning)])
    if not len(addresses) or not _wait_for_each_other(recording, spinners, addresses):
        return None
    return (
        f"All but {outside} of the samples are of spinning. That is too few to tell whether the "
        "threads hand data to each other. Give the program more work, or use `--source exact`."
    )


def doubt_about_spins(recording: Recording, access_classes: Column) -> str | None:
    """Spins of 100 ns and of 100 us look alike to samples, but only the first are transfers."""
    spinning = _own_spins(recording, access_classes)
    spins = _mutual_short_spins(recording, spinning)
    if not len(spins) and not (access_classes >= FALSE).any():
        return _doubt_about_constant_spins(recording, spinning)
    unjudged = distinct_values(recording.accesses.sample[spins[access_classes[spins] < FALSE]])
    part = len(unjudged) / len(recording.samples)
    if part < thresholds.MIN_SHORT_SPIN_PART:
        return None
    return (
        f"{part:.0%} of the samples are of brief spins in which threads wait for each other. "
        "Samples cannot tell whether they wait for work to end or for a cache line to move. "
        "`--source exact` counts the transfers."
    )


def all_spin_at_times(recording: Recording, access_classes: Column) -> bool:
    """Returns whether threads spin more than they could if one were always at work."""
    spinning = spinning_samples(recording, access_classes)
    spinners = distinct_values(recording.samples.thread[spinning])
    if not len(spinners):
        return False
    part = spinning[np.isin(recording.samples.thread, spinners)].mean()
    return bool(part >= 1 - 1 / len(spinners) + thresholds.MIN_EXCESS_SPIN_PART)
