"""Programs from Debian, as they are shipped: stripped and optimised."""

import gzip
import json
import random

import pytest
from support import cli, need

import hwcount

pytestmark = pytest.mark.sampling


def test_stress_ng_cacheline_is_false_sharing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["--cacheline", "2", "--cacheline-method", "inc", "-t", "1"]
    profile = hwcount.sharing([need("stress-ng"), *options])
    top = profile.findings[0]
    assert (profile.verdict, top.kind, top.object.storage) == ("false_sharing", "false", "mapping")
    assert len({access.pid for access in top.accesses}) >= 2


@pytest.mark.slow
def test_sysbench_mutex_is_its_lock():
    options = ["--threads=2", "--mutex-num=1", "--mutex-locks=4000000", "--mutex-loops=0"]
    profile = hwcount.sharing([need("sysbench"), "mutex", *options, "run"])
    top = profile.findings[0]
    assert (top.kind, top.object.storage) == ("true", "heap"), profile
    assert any("mutex_lock" in access.function for access in top.accesses)


@pytest.mark.slow
def test_pigz_has_no_false_sharing_and_the_same_output(tmp_path):
    generator = random.Random(1)
    words = [generator.randbytes(generator.randint(1, 5)).hex() for _ in range(5000)]
    text = " ".join(generator.choices(words, k=4_000_000)).encode()
    (tmp_path / "words").write_bytes(text)
    result = cli("sharing", "--json", "-", "--", need("pigz"), "-p2", tmp_path / "words")
    assert json.loads(result.stdout)["verdict"] == "clean", result.stderr
    assert gzip.decompress((tmp_path / "words.gz").read_bytes()) == text
