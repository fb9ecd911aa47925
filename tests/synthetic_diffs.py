"""Made-up runs to compare, whose objects each cost a chosen number of samples."""

from dataclasses import replace

import numpy as np
from synthetic import analysed, recording, split_into_objects, with_catalogue

from hwcount.counting.counts import Counts
from hwcount.counting.model.caches import ModelledCache
from hwcount.counting.places import PlaceRow, Places
from hwcount.counting.tally import CountRow, EventCount, Tally
from hwcount.data.access_paths import AccessPath
from hwcount.data.code import Frame
from hwcount.data.objects import DataObject
from hwcount.data.types import Dimension, Layout, Member

_OBJECT_SIZE = 4096


def contended(costs, samples=1000, truly=(), module="app", function="work", **run_details):
    """Each of two threads has `samples` samples, and `costs` of them on each named object."""
    names = [*costs, "private"]
    parts = [cost / samples for cost in costs.values()]
    steps = np.array([0 if name in truly else 8 for name in costs] + [1024])

    def behaviour(thread, times, random):
        chosen = random.choice(len(names), len(times), p=[*parts, max(1 - sum(parts), 0)])
        return chosen * _OBJECT_SIZE + steps[chosen] * thread

    made = recording(behaviour, samples=samples, command=[f"./{module}"], **run_details)
    (code,) = made.catalogue.code
    code = replace(
        code, module=f"/bin/{module}", frames=[code.frames[0]._replace(function=function)]
    )
    return split_into_objects(with_catalogue(made, code=[code]), names, _OBJECT_SIZE)


def run_with(costs, **options):
    return analysed(contended(costs, **options))


def record_run(costs, variable="app", samples=1000, allocator=None):
    """Each of `costs` is an array in one record, on a line of its own, with a slot for a thread."""
    made = contended(costs, samples)
    slots = Layout("long[2]", 16, element=0, dimensions=[Dimension(0, 2)])
    members = [Member(name, _OBJECT_SIZE * n, 1) for n, name in enumerate(costs)]
    layouts = [Layout("long", 8), slots, Layout("struct state", 1 << 20, members)]
    path = AccessPath(variable, 2, "pointer" if allocator else "object")
    found = DataObject("global", variable, False, access_path=path)
    if allocator:
        found = DataObject("heap", None, False, Frame(allocator, "w.c", 9, False), path)
    made = split_into_objects(made, [variable], 1 << 20)
    return analysed(with_catalogue(made, objects=[found], layouts=layouts))


def counts_of(
    values, modelled=True, cache=32768, regions=None, functions=None, notes=(), **details
):
    """`regions` and `functions` have the values of each by its name."""
    events = []
    for name, value in values.items():
        is_modelled = modelled and name != "TASK_CLOCK"
        caches = [ModelledCache(cache, 8)] if is_modelled and name != "TOT_INS" else []
        missing = "it has gone" if value is None else None
        events.append(
            EventCount(name, value, value, 1.0, missing, "exact", None, None, is_modelled, caches)
        )
    rows = [
        CountRow(name, None, None, None, 1, 0.1, own, own, dict.fromkeys(own, 1.0))
        for name, own in (regions or {}).items()
    ]
    places = [PlaceRow(name, "a.c", None, "app", own) for name, own in (functions or {}).items()]
    by = Places("function", places) if places else None
    return Counts(Tally(1.0, events, [], list(notes), regions=rows, by=by, **details))
