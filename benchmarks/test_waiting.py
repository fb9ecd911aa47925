"""How near each wait's share is to the one that its program was built to have."""

import pytest
from waiting_programs import CASES, profile_of, profile_of_case


@pytest.mark.parametrize("source", ["timer", "signal"])
def test_shares(figure, tmp_path_factory, source):
    errors = {}
    for case in CASES:
        waits = profile_of_case(tmp_path_factory, case, source=source).waiting
        share = float(waits[waits.kind == case.kind].share.sum())
        errors[case] = 100 * abs(share - case.share)
    worst = sorted(errors, key=errors.get, reverse=True)
    target = 5 if source == "timer" else None
    for case in worst[:3]:
        figure(f"{source}: error in the share of {case}", errors[case], "points", target)
    figure(f"{source}: the median error of {len(CASES)}", errors[worst[len(worst) // 2]], "points")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("policy", ["active", "passive"])
def test_balanced(figure, tmp_path_factory, compiler, policy):
    waits = profile_of(tmp_path_factory, "openmp.c", "balanced", f"{compiler} -O2", policy).waiting
    figure(
        f"all the waits of a balanced program, {compiler}, {policy}",
        100 * float(waits.share.sum()),
        "%",
        5,
    )
