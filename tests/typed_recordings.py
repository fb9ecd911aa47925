"""Made-up recordings whose variable has a type, a name and a language."""

from dataclasses import replace

from synthetic import analysed, recording, with_catalogue

from hwcount.data.access_paths import AccessPath
from hwcount.data.code import Frame
from hwcount.data.objects import DataObject


def finding_for(behaviour, layouts=(), storage="global", file="w.c", function="work", **details):
    """The variable `data` has the last of the layouts. `details` are those of `recording`."""
    made = recording(behaviour, **details)
    path = AccessPath("data", len(layouts) - 1) if layouts else None
    code = [
        replace(one, frames=[Frame(function, file, line, False)])
        for line, one in enumerate(made.catalogue.code, 1)
    ]
    variable = DataObject(storage, "data", False, access_path=path)
    made = with_catalogue(made, layouts=list(layouts), objects=[variable], code=code)
    return analysed(made).findings[0]
