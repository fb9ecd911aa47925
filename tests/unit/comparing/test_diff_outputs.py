"""The command `hwcount diff`, its Markdown, and the warning that points to it."""

import json
from dataclasses import replace

import pytest
from html_text import ParsedHtml
from markdown_it import MarkdownIt
from support import cli_in_process, listing
from synthetic import analysed, three_phases, with_catalogue
from synthetic_diffs import counts_of, run_with

import hwcount


@pytest.fixture
def runs(folder):
    run_with({"old": 400, "kept": 400}).save("before.hwc")
    run_with({"added": 400, "kept": 400}).save("after.hwc")
    return "before.hwc", "after.hwc"


@pytest.mark.parametrize(
    ("checks", "status"), [("new,worse", 1), ("worse,unknown", 0), ("false", 2)]
)
def test_fail_on(runs, checks, status):
    assert cli_in_process("diff", *runs, "--fail-on", checks).returncode == status


def test_an_accepted_finding_is_shown_and_passes(runs, folder):
    (folder / "base.toml").write_text(
        '[[accepted]]\nid = "app:added"\n[[accepted]]\nid = "app:old"'
    )
    result = cli_in_process("diff", *runs, "--fail-on=new", "--baseline=base.toml")
    assert result.returncode == 0 and "new (accepted)  app:added" in result.stdout
    assert "an entry that matches no finding: app:old." in result.stdout


def test_every_format_at_once_and_again(runs, folder):
    for _ in range(2):
        result = cli_in_process("diff", *runs, "--json=-", "--html=d.html", "--markdown=d.md")
        assert [one["change"] for one in json.loads(result.stdout)["findings"]] == [
            "new",
            "fixed",
            "same",
        ]
    assert all("app:added" in (folder / name).read_text() for name in ("d.html", "d.md"))


@pytest.mark.parametrize(
    "options",
    [["--markdown=after.hwc"], ["--json=-", "--markdown=-"], ["--html=x", "--markdown=x"]],
    ids=str,
)
def test_outputs_that_would_lose_something(runs, folder, options):
    assert cli_in_process("diff", *runs, *options).returncode == 2
    assert listing(folder) == sorted(runs) and hwcount.load("after.hwc").findings


def test_names_stay_text_in_markdown():
    names = ["a|b", "`x`|<img src=x>", "*bold* [link](http://example.invalid)", "@team"]
    before = counts_of(
        {"TOT_INS": 9}, regions={name: {"TOT_INS": 1} for name in names}, command=["a\n# b"]
    )
    after = counts_of({"TOT_INS": 9}, regions={name: {"TOT_INS": 2} for name in names})
    sharing = hwcount.diff(run_with({}), run_with(dict.fromkeys(names, 200)))
    for diff, prefix in ((hwcount.diff(before, after), ""), (sharing, "app:")):
        html = MarkdownIt().enable("table").render(diff.to_markdown())
        assert {prefix + name for name in names} <= set(ParsedHtml(html).texts)
        assert not any(tag in html for tag in ("<img", "<a ", "<em>", "<h1"))


def test_markdown_fits_in_a_comment():
    regions = {f"{n}{'x' * 3000}": {"TOT_INS": 1} for n in range(500)}
    counts = counts_of({"TOT_INS": 9}, regions=regions)
    text = hwcount.diff(counts, counts).to_markdown()
    assert len(text) < 65_536 and "The JSON has 460 more rows." in text


def rebuilt(made):
    code = {
        key: [one._replace(text="nop") for one in own]
        for key, own in made.catalogue.disassembly.items()
    }
    return with_catalogue(made, disassembly=code)


def with_command(*command):
    return lambda made: with_catalogue(made, run=replace(made.catalogue.run, command=list(command)))


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (with_command("other"), "different programs, such as phases and other"),
        (with_command("phases", "8"), "different commands"),
        (rebuilt, "different builds of phases"),
        (with_command("/elsewhere/phases"), None),
    ],
    ids=["program", "arguments", "build", "same"],
)
def test_a_report_that_adds_up_different_programs(folder, change, warning):
    analysed(three_phases()).save("a.hwc")
    analysed(change(three_phases())).save("b.hwc")
    printed = " ".join(cli_in_process("report", "a.hwc", "b.hwc", "--html=p.html").stdout.split())
    assert printed.startswith(
        f"Warning: These files come from {warning}" if warning else "False sharing"
    )
    for text in (printed, (folder / "p.html").read_text()):
        assert ("hwcount diff a.hwc b.hwc" in text) == bool(warning)


def test_counts_of_different_programs(folder):
    for name in "ab":
        counts_of({"TOT_INS": 9}, command=[name]).save(name)
    assert cli_in_process("report", "a", "b").stdout.startswith("Warning: These files come from")
    counts_of({"TOT_INS": 9}, command=["a"]).save("b")
    printed = cli_in_process("report", "a", "b").stdout
    assert "Warning" not in printed and "`hwcount diff` compares them" in printed
