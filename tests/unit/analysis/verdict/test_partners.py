"""A finding needs two threads."""

from dataclasses import replace

import numpy as np
from synthetic import analysed, own_slot, recording, split_into_objects, with_catalogue

from hwcount._util.progress import silent
from hwcount.analysis.classified import classify_recording
from hwcount.analysis.classify.reasons import Reason, all_with_reason
from hwcount.analysis.options import Options
from hwcount.analysis.verdict.selection import select_findings
from hwcount.data.access_ops import UPDATE
from hwcount.data.objects import DataObject


def in_unnamed_memory(behaviour):
    """All the code is generated, and each instruction has a line of its own."""
    made = recording(behaviour, samples=3000)
    code = [
        replace(one, module="[java]", frames=[one.frames[0]._replace(file="W.java")])
        for one in made.catalogue.code
    ]
    return with_catalogue(made, objects=[DataObject("mapping", None, True)], code=code)


def fields_and_fences(thread, times, random):
    """Each thread writes its field and the top of its stack, and now and then something else."""
    kind = random.choice(3, len(times), p=(0.49, 0.49, 0.02))
    stray = 4096 + 8 * random.integers(4096, size=len(times))
    offsets = np.choose(kind, (24 + 8 * thread, ((thread + 1) << 20) + 16, stray))
    return offsets, UPDATE, 2 * kind + thread


def test_fences_on_the_threads_stacks_are_no_part_of_a_finding():
    (finding,) = analysed(in_unnamed_memory(fields_and_fences)).findings
    assert {access.address % 4096 for access in finding.accesses} == {24, 32}
    assert finding.cache_line_count == 1
    assert finding.fix.change == "separate_fields" and "class" in finding.advice


def test_one_line_that_writes_for_both_threads_writes_elements():
    (finding,) = analysed(in_unnamed_memory(own_slot)).findings
    assert finding.fix.change == "pad_elements"


def test_contended_accesses_of_one_thread_are_no_finding():
    made = in_unnamed_memory(lambda thread, *_: (thread << 20, UPDATE, thread))
    view = classify_recording(made, Options(), silent)
    reasons = all_with_reason(len(made.accesses), Reason.OBJECT_MOSTLY_FALSE)
    view = replace(view, classes=replace(view.classes, reasons=reasons))
    assert select_findings(view)[0] == []


def test_the_other_thread_may_be_on_a_neighbour_or_filtered_out():
    profile = analysed(split_into_objects(recording(own_slot), ["left", "right"], 8))
    assert {finding.object.name for finding in profile.findings} == {"left", "right"}
    assert [finding.object.name for finding in profile.filter(thread=101).findings] == ["left"]
