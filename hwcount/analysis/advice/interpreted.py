"""Advice for Python's objects and JavaScript's buffers, whose layout no declaration changes."""

from hwcount.analysis.advice.subject import AdviceInput
from hwcount.analysis.replay.uses import weight_of


def _weight_on(finding: AdviceInput, member: str) -> float:
    return weight_of(use for use in finding.own_uses if use.steps and use.steps[-1].text == member)


def advise_on_python_object(finding: AdviceInput) -> str:
    what = f"the {finding.object.type} {finding.object.name}"
    if finding.target.change != "none":
        return (
            f"Other data lies on a cache line with {what}, and Python writes an object's reference "
            "count whenever it uses that object. Let each thread create the objects that it uses."
        )
    if _weight_on(finding, ".lock") > _weight_on(finding, ".refcount") / 2:
        return (
            "Padding will not help: the threads contend for the lock and the reference count of "
            f"{what}. Give each thread one of its own, and merge them at the end."
        )
    return (
        f"Padding will not help: each use of {what} changes its reference count, which all the "
        "threads share. Read it into a local variable before the loop, or let each thread create "
        "a copy of its own."
    )


def pad_shared_buffer(finding: AdviceInput) -> str:
    return (
        f"In the SharedArrayBuffer, leave {finding.line_size} unused bytes between the parts that "
        "different workers use."
    )
