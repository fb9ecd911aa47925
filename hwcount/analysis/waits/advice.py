"""What helps against each kind of wait."""

from hwcount.analysis.waits.sightings import WaitPlace

_UNEVEN_OPENMP = (
    "Some threads finish early and wait for the rest. Share the work out evenly, with "
    "`schedule(dynamic)` or `schedule(guided)`, and keep `single` and `master` blocks short."
)
_UNEVEN = (
    "Some threads finish early and wait for the rest. Share the work out evenly, for example by "
    "letting each thread take small pieces from a common counter."
)
_EVEN_OPENMP = (
    "All the threads wait here. Use fewer barriers: give each one more work, join loops, or add "
    "`nowait`. If the work is uneven by turns, use `schedule(dynamic)`. If this ends a `single` "
    "block, shorten the block."
)
_EVEN = (
    "All the threads wait here. Use fewer barriers, with more work between them. If the work is "
    "uneven by turns, share it out while it runs."
)
_CRITICAL = (
    "Make the critical section shorter: compute outside it, and only combine inside. For a sum or "
    "a maximum, a `reduction` clause needs no lock."
)
_ORDERED = (
    "The `ordered` blocks run one at a time. Make them shorter, or store each iteration's result "
    "and go through them in order after the loop."
)
_TASKS = (
    "The threads wait for tasks, or for the runtime's queue of them. If the tasks are tiny, stop "
    "making them below some size, with `if` or `final`. If they are few, divide the longest."
)
_GIL = (
    "Only one thread runs Python code at a time. Use processes or a free-threaded Python, or move "
    "the work into code that releases the GIL."
)
_PYTHON_LOCK = (
    "This is a lock of Python's, which its queues, events and joins also use. Hold a lock for less "
    "time, or speed up the thread that the others wait for."
)
_BY_KIND = {
    "lock": "Make the critical section shorter: do the work outside the lock, or divide the data "
    "among several locks.",
    "condition": "The threads wait for another to give them work, or to take theirs. Speed up that "
    "thread, or divide its work. A longer queue helps only if the work comes in bursts.",
    "spin": "The threads spin until another has done its part. Even out their work, or hand more "
    "over at a time. A long wait should block, which frees the CPU.",
    "join": "This thread finishes its part early, and waits for the others. Share the work out "
    "evenly.",
    "other": "The threads are blocked for another reason, such as a sleep, input or output.",
}
SERIAL = (
    "The other threads have no work during this part, so more of them will not shorten it. Run it "
    "in parallel too, or make it faster."
)
STRAGGLER = (
    "One thread goes on with the parallel work after the others have ended. Share the work out "
    "evenly, or let each thread take small pieces from a common counter."
)


def advise_on_wait(place: WaitPlace, is_uneven: bool) -> str:
    """A barrier's wait is uneven if some threads do much less of it than others."""
    is_openmp = not place.entry or place.entry.startswith(("GOMP_", "gomp_", "__kmp"))
    if place.kind == "barrier" and is_uneven:
        return _UNEVEN_OPENMP if is_openmp else _UNEVEN
    if place.kind == "barrier":
        return _EVEN_OPENMP if is_openmp else _EVEN
    if is_openmp and "task" in place.entry:
        return _TASKS
    if place.kind == "lock" and is_openmp:
        return _ORDERED if "ordered" in place.entry else _CRITICAL
    if place.location and place.location.function.startswith("PyThread_acquire_lock"):
        return _PYTHON_LOCK
    return _GIL if place.entry == "take_gil" else _BY_KIND[place.kind]
