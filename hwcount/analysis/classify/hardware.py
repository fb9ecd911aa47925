"""What the CPU's memory samples add to the rules."""

from dataclasses import replace

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import LineAccesses
from hwcount.analysis.classify.reasons import Reason, with_reason
from hwcount.analysis.classify.rules import RuleInput, SampleRules, apply_rules
from hwcount.analysis.group_sums import first_rows
from hwcount.data.data_source import DataSources
from hwcount.data.recording import Recording
from hwcount.data.tables import HardwareInfo


def came_from_another_core(data_sources: Column) -> Column:
    """Returns whether each sample is known to have taken its line from another core."""
    sources = DataSources(data_sources)
    transferred: Column = (sources.hitm | sources.peer) != 0
    return transferred


def is_written_by_several(accesses: LineAccesses) -> Column:
    """Returns, for each access, whether two threads were seen to write its address."""
    addresses = accesses.number_addresses()
    written = addresses[accesses.writes]
    one_per_writer = written[first_rows(written, accesses.thread[accesses.writes])]
    several: Column = np.bincount(one_per_writer, minlength=len(addresses))[addresses] > 1
    return several


def load_stands_for_an_update(presumed: Column, reasons: Column) -> Column:
    """The CPU can sample the load of an update a hundred times as often as its store. So a load of
    bytes that are known to be written has been counted as a write, and this rule says so."""
    other_bytes = presumed & (reasons == Reason.OTHER_BYTES)
    same_bytes = presumed & (reasons == Reason.SAME_BYTES)
    reasons = with_reason(reasons, other_bytes, Reason.UPDATE_OTHER_BYTES)
    return with_reason(reasons, same_bytes, Reason.UPDATE_SAME_BYTES)


def transfer_proves_contention(known: RuleInput, reasons: Column) -> Column:
    """An access whose line came from another core has been let through with fewer contenders than
    the others need, and this rule says so."""
    proved = known.transferred & (known.neighbours.contenders < thresholds.MIN_CONTENDER_SAMPLES)
    other_bytes = proved & (reasons == Reason.OTHER_BYTES)
    same_bytes = proved & (reasons == Reason.SAME_BYTES)
    reasons = with_reason(reasons, other_bytes, Reason.TRANSFER_OTHER_BYTES)
    return with_reason(reasons, same_bytes, Reason.TRANSFER_SAME_BYTES)


class HardwareRules(SampleRules):
    """Applies the rules for samples, and the two above, to the accesses of one recording."""

    def __init__(self, recording: Recording, hardware: HardwareInfo) -> None:
        super().__init__(recording)
        self._data_sources = hardware.data_source
        self._has_stores = DataSources(hardware.data_source).stores.any()

    def reasons_for(self, accesses: LineAccesses) -> Column:
        transferred = came_from_another_core(self._data_sources[accesses.sample])
        written = accesses.writes | is_written_by_several(accesses)
        if not self._has_stores:
            # Someone wrote a line that came modified, and most often it is those who load it.
            written |= transferred
        known = self.rule_input(replace(accesses, writes=written), transferred)
        reasons = transfer_proves_contention(known, apply_rules(known))
        return load_stands_for_an_update(written & ~accesses.writes, reasons)
