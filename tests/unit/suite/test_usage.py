"""What `hwcount suite` refuses before it builds anything."""

import pytest
from support import cli_in_process


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-k", "false_shring"], "try false_sharing"),
        (["--threads=0"], "from 1 to"),
        (["--threads=two"], "such as 1,2,4"),
        (["--source=model", "--count-source=hardware"], "contradict"),
        (["nowhere"], "No such file"),
        (["."], "holds no executables"),
        (["--junit=nowhere/out.xml"], "nowhere"),
    ],
)
def test_bad_usage(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli_in_process("suite", *arguments)
    assert result.returncode == 2 and words in result.stderr
