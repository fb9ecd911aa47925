"""What --confirm predicts, beside what padding gains."""

from statistics import median

from measuring import PROGRAMS, measure, median_ratio
from support import build

import hwcount

NAMES = (
    *("atomics", "increments", "regression", "histogram", "own_locks", "reader_writer"),
    *("sparse", "hidden", "small_part", "half"),
)


def test_error(figure, tmp_path):
    packed = build(PROGRAMS / "twins.c", tmp_path / "packed", "-O2")
    padded = build(PROGRAMS / "twins.c", tmp_path / "padded", "-O2", "-DPADDED")
    errors = []
    for name in NAMES:
        words = [name, str(int(4e6 / measure(packed, name, 4 * 10**6).output[0]))]
        gain = median_ratio(
            lambda words=words: measure(packed, *words).output[0],
            lambda words=words: measure(padded, *words).output[0],
            pairs=5,
        )
        profile = hwcount.sharing([packed, *words], confirm=True)
        if speedup := profile.findings and profile.findings[0].speedup:
            errors.append(100 * abs(speedup.estimate / gain - 1))
            said = f"{speedup.estimate:.2f}, {speedup.low:.2f} to {speedup.high:.2f}"
        else:
            said = profile.notes[0] if profile.findings else profile.verdict
        figure(f"confirm: gain of {name} (it said {said})", gain, "x")
    figure(f"confirm: median error of {len(errors)} estimates", median(errors), "%", 15)
