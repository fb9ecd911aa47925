"""The analysis goes by a source's capabilities, and never by its name."""

from dataclasses import replace

import pytest
from support import TESTS
from synthetic import analysed, with_catalogue

import hwcount


@pytest.mark.parametrize("source", ["timer", "signal", "pebs", "spe", "compiled", "emulated"])
def test_a_source_under_another_name_gives_the_same_report(source):
    profile = hwcount.load(TESTS / "recordings" / "1" / f"{source}.hwc")
    recording = profile._view.recording
    run = replace(recording.catalogue.run, source="renamed")
    renamed = analysed(with_catalogue(recording, run=run))
    assert renamed.to_dict() == profile.to_dict() | {"source": "renamed"}
    assert renamed.annotate().replace("renamed source", f"{source} source") == profile.annotate()
    assert ("reports each access with a call" in renamed.annotate()) == (source == "compiled")
