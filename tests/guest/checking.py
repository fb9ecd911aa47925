"""Runs inside the guest, and writes the counting part of `doctor --check` to checks.json."""

import json
from dataclasses import asdict
from pathlib import Path

from hwcount.checking.counters import check_counters
from hwcount.checking.facts import system_facts
from hwcount.kernel.known_work import Chain, Loop

# This PMU has no event for these loops, so they are only shown to run.
for loop in Loop:
    loop.run(100)
chain = Chain(256, 128)
chain.flush()
chain.chase(1000)

checks = list(map(asdict, check_counters()))
Path("checks.json").write_text(json.dumps({"counts": checks, "system": system_facts()}))
