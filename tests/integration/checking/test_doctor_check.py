"""`hwcount doctor --check` as a whole, and the loop on which its counts rest."""

import json
import platform
import re
from pathlib import Path

import pytest
from support import PROGRAMS, PROJECT, cli, need, run, slow_unless

from hwcount.checking import expectations, sources
from hwcount.kernel.known_work import Tallies


@pytest.mark.slow
def test_the_integer_loop_is_as_long_as_is_claimed(tmp_path):
    """QEMU logs each instruction that it runs."""
    source = tmp_path / "loop.c"
    loops = PROJECT / "csrc/native/known_loops.c"
    source.write_text(
        f'#include "{loops}"\n#include <stdlib.h>\n'
        "int main(int n, char **v) { return hwc_known_loop(HWC_LOOP_MIX, atol(v[1])); }\n"
    )
    run(need("gcc"), "-O2", "-static", source, "-o", tmp_path / "loop")
    qemu = need(f"qemu-{platform.machine()}")
    single = "-one-insn-per-tb" if "one-insn" in run(qemu, "-h").stdout else "-singlestep"
    short, long = (
        run(qemu, single, "-d", "exec,nochain", tmp_path / "loop", n).stderr.count("Trace")
        for n in (1000, 2000)
    )
    assert long - short == 1000 * expectations.MIX.expected["TOT_INS"].per_round


@pytest.mark.sampling
@pytest.mark.parametrize("source", ["timer", slow_unless(False, "compiled")])
def test_harmless_sharing_is_clean(monkeypatch, source):
    monkeypatch.setattr(sources, "_WORK_NAMES", {Tallies.SELDOM_READ: "harmless"})
    (check,) = sources.check_source(source)
    assert (check.verdict, check.outcome) == ("clean", "agrees"), check.notes


@pytest.mark.slow
@pytest.mark.sampling
@pytest.mark.parametrize("bare", [False, True], ids=["as it is", "no perf and no compiler"])
def test_the_whole_check(compiled, bare):
    wrapper = ["env", "CC=no-such-compiler", compiled(PROGRAMS / "deny.c"), "perf"] if bare else []
    result = cli("doctor", "--check", "--json=-", wrapper=wrapper)
    document = json.loads(result.stdout)
    assert result.returncode == 0, result.stdout
    signal = [check["outcome"] for check in document["sources"] if check["source"] == "signal"]
    assert signal == ["agrees"] * 3
    assert not re.search(rf"{re.escape(str(Path.home()))}/", result.stdout)
