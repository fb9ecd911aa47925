"""The known counts of `doctor --check`, through Linux's own driver for an emulated Arm PMU."""

import json

import pytest
from guest.machine import COUNTING
from support import TESTS


@pytest.mark.slow
def test_known_counts_on_an_emulated_pmu(guest):
    written = guest.run("python3 /in/checking.py", [TESTS / "guest/checking.py"], COUNTING)
    assert not written["log"], written["log"].decode()
    checks = json.loads(written["checks.json"])["counts"]
    print(*(check for check in checks if check["measured"] is not None), sep="\n")
    by_way = {(check["event"], check["through"]): check for check in checks}
    for through in ("count", "count of the process", "EventSet", "Regions", "stat"):
        assert by_way["TOT_INS", through]["outcome"] == "agrees"
        assert by_way["PAGE_FAULTS", through]["outcome"] == "agrees"
    assert by_way["L1_DCM", "count"]["outcome"] == "not_tried"
    # The emulator takes two cycles for every instruction, as no real core does.
    assert by_way["TOT_CYC", "count"]["outcome"] == "disagrees"
