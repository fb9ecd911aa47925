"""Whether the advice on tests/layouts holds: each advised change is timed, as a twin."""

import subprocess
import time
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import median

from layout_corpus import LAYOUTS, build_layout, profile_layout

SOURCES = ("timer", "exact")
PAIRS = 5
SCALE = 0.4  # of a program's usual work
WORTHWHILE = 1.1
# A twin is slower if it gains less than this. Medians of twins that change nothing stray by 7%.
SLOWER = 0.9
TOO_GOOD_TO_MISS = 1.3
RULES = {
    "weak": f"a likely cost, whose fix gains under {WORTHWHILE}x",
    "slower": f"an advised change that gains under {SLOWER}x",
    "missed": f"no change advised, where a twin gains {TOO_GOOD_TO_MISS}x",
    "untimed": "an advised change that has no twin",
}


def seconds(program, scale=SCALE):
    started = time.perf_counter()
    subprocess.run([program, str(scale)], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


class Timings:
    """Builds each program once, and times each twin once."""

    def __init__(self, folder):
        self.program = cache(lambda name, change=None: build_layout(name, folder, change))
        self.gain = cache(self._gain)
        self.retries = 100  # for the whole run, so that it ends on a machine that is never free

    def _sharing_costs(self):
        packed = self.program("counters_struct.c")
        padded = self.program("counters_struct.c", "pad_elements")
        return seconds(packed, 0.04) > 2 * seconds(padded, 0.04)

    def on_two_cores(self, action):
        """A hypervisor may run both CPUs on one core for a while, where no layout matters."""
        result = action()
        while self.retries and not self._sharing_costs():
            self.retries -= 1
            time.sleep(0.3)
            result = action()
        return result

    def _gain(self, name, change):
        present, twin = self.program(name), self.program(name, change)
        return median(
            self.on_two_cores(lambda: seconds(present) / seconds(twin)) for _ in range(PAIRS)
        )


def broken_rules(timings, name, source):
    """Yields each rule that the advice breaks, with the change that shows it."""
    program, twins = timings.program(name), LAYOUTS[name].get("twins", {})
    findings = timings.on_two_cores(lambda: profile_layout(name, program, source)).findings
    change = findings[0].fix.change if findings else "none"
    if change == "none":
        best = max(twins, key=lambda twin: timings.gain(name, twin), default=None)
        if best and timings.gain(name, best) >= TOO_GOOD_TO_MISS:
            yield "missed", best
    elif change not in twins:
        yield "untimed", change
    else:
        if findings[0].cost == "likely" and timings.gain(name, change) < WORTHWHILE:
            yield "weak", change
        if timings.gain(name, change) < SLOWER:
            yield "slower", change


def test_advice(figure, tmp_path):
    timings, broken = Timings(tmp_path), defaultdict(list)
    for name in LAYOUTS:
        for source in SOURCES:
            for rule, change in broken_rules(timings, name, source):
                broken[source, rule].append((name, change))
    figure("advice: layouts", len(LAYOUTS), "")
    for source in SOURCES:
        for rule, words in RULES.items():
            figure(f"advice, {source}: {words}", len(broken[source, rule]), "", 0)
            for name, change in broken[source, rule]:
                gain = float("nan") if rule == "untimed" else timings.gain(name, change)
                figure(f"    {Path(name).stem}, {change}", gain, "x")
    if not timings.retries:
        figure("advice: the CPUs were often busy, so the gains are too low", float("nan"), "")
