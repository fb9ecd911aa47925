"""The HTML report, mostly as headless Chromium shows it."""

import platform
import re
from dataclasses import replace

import numpy as np
import pytest
import synthetic
from support import CORPUS, HWCOUNT, PROGRAMS, cli, marked_lines, missing, need, run, shared_data

import hwcount
from hwcount._util.progress import silent
from hwcount.analysis.explore.timeline import LOWER_BOUND, timeline
from hwcount.analysis.options import Options
from hwcount.analysis.results import Speedup
from hwcount.analysis.summary import summarise
from hwcount.analysis.views import classify_recording
from hwcount.data.access_ops import READ, UPDATE
from hwcount.data.code import Disassembled, Frame, InstructionInfo, SourceFile
from hwcount.data.objects import DataObject
from hwcount.reports.page import render_page

MARKUP = "</script><!--<img src=x>&amp;\"'"
FUNCTIONS = ("work_alone", "read_together", "write_together")
WRITE_SHARED = "#bands [data-kind='5'] rect"


def three_phases(thread, times, random):
    phase = np.arange(len(times)) * 3 // len(times)
    offsets = np.choose(phase, (4096 + 128 * thread, 1024, 8 * thread))
    return offsets, np.where(phase == 1, READ, UPDATE), phase


def phased(suffix=""):
    """Each phase has its own function, on line 10, 20 or 30."""
    made, file = synthetic.recording(three_phases, samples=1500), f"src/phases{suffix}.c"
    places = [(n, name + suffix, 10 * n + 10) for n, name in enumerate(FUNCTIONS)]
    catalogue = replace(
        made.catalogue,
        run=replace(made.catalogue.run, command=["phases" + suffix], notes=["noted" + suffix]),
        code=[
            InstructionInfo(
                0xF0 + 16 * n, "phases" + suffix, 16 * n, n, [Frame(f, file, line, False)], False
            )
            for n, f, line in places
        ],
        objects=[DataObject("global", "data" + suffix, False)],
        sources={file: SourceFile({line: f"step{n}();{suffix}" for n, _, line in places}, False)},
        disassembly={
            n: [Disassembled(16 * n, 4, f"add ${n}, (%rax){suffix}", file, line)]
            for n, _, line in places
        },
    )
    return replace(made, catalogue=catalogue)


@pytest.fixture(scope="module")
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright")
    chromium = need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page. The test fails if it logs anything or asks for any other file."""
    page, path, trouble = browser.new_page(), tmp_path / "report.html", []
    page.set_default_timeout(10_000)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda r: r.url == path.as_uri() or trouble.append(r.url))

    def opened(profile=None):
        if profile is not None:
            profile.to_html(path)
        page.goto(path.as_uri())
        ids = set(page.evaluate("[...document.querySelectorAll('[id]')].map((e) => '#' + e.id)"))
        assert set(page.evaluate("[...document.links].map((a) => a.getAttribute('href'))")) <= ids
        return page

    yield opened
    page.close()
    assert trouble == []


def column(page, table, number=1):
    cells = page.locator(f"{table} tbody td:nth-child({number})")
    return [text.strip() for text in cells.all_text_contents()]


def target_in_view(page):
    row = page.locator("tr:target")
    assert row.is_visible() and 0 < row.bounding_box()["y"] < page.viewport_size["height"]
    return [text.strip() for text in row.locator("td").all_text_contents()]


@pytest.mark.parametrize("suffix", ["", MARKUP])
def test_from_a_band_to_a_source_line(show, suffix):
    page = show(synthetic.analysed(phased(suffix)))
    assert page.inner_text("h1").startswith("False sharing: ")
    assert LOWER_BOUND in page.inner_text("#timeline")
    page.locator(WRITE_SHARED).nth(3).click()
    assert page.inner_text("#choice").startswith("Read-write, 2 to 4 threads")
    assert column(page, "#objects") == [f"data{suffix}global"]
    assert page.locator("#places small").all_text_contents() == ["write_together" + suffix]
    page.click("#places a")
    assert target_in_view(page)[-2:] == [
        "30",
        f"step2();{suffix}data{suffix}+0x0, data{suffix}+0x8",
    ]
    assert page.locator("h4.file").first.text_content() == f"src/phases{suffix}.c"
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_a_span_by_mouse_and_by_keyboard(show):
    page = show(synthetic.analysed(phased()))
    assert len(column(page, "#places")) == 3
    page.locator("#chart").scroll_into_view_if_needed()
    box = page.locator("#chart").bounding_box()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.45 * box["width"], box["y"] + 100)
    page.mouse.up()
    assert page.locator("#places a").all_text_contents() == ["phases.c:20"]
    page.press("#from", "Home")
    assert set(page.locator("#places a").all_text_contents()) == {"phases.c:10", "phases.c:20"}
    page.get_by_role("button", name="Read-write, one thread").press("Enter")
    page.press("#places a", "Enter")  # its listing starts out closed
    assert target_in_view(page)[-2] == "10"
    page.press("#everything", "Enter")
    assert page.inner_text("#choice").endswith("3,000 samples")


def test_heights_are_rates(show):
    """The last slot is half as long as the others."""
    page = show(synthetic.analysed(synthetic.recording(synthetic.own_slot), slot=0.4))
    boxes = [band.bounding_box() for band in page.locator(WRITE_SHARED).all()]
    assert boxes[-1]["width"] < 0.6 * boxes[0]["width"]
    assert boxes[-1]["height"] == pytest.approx(boxes[0]["height"], rel=0.05)


def test_sorting(show):
    page = show(synthetic.analysed(phased()))
    by_name = page.locator("#functions").get_by_role("button", name="function")
    by_name.click()
    assert column(page, "#functions") == sorted(FUNCTIONS)
    by_name.press("Enter")
    assert column(page, "#functions") == sorted(FUNCTIONS, reverse=True)
    page.locator("#instructions").get_by_role("button", name="address").click()
    assert column(page, "#instructions") == ["0xf0", "0x100", "0x110"]
    page.locator("#instructions").get_by_role("button", name="false").click()
    assert column(page, "#instructions")[0] == "0x110"


def test_without_source_text(show, tmp_path):
    synthetic.analysed(phased()).save(tmp_path / "run.hwc")
    done = cli("report", "run.hwc", "--no-source-text", "--html", "report.html", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page = show()
    assert "step2" not in page.content()
    page.locator(WRITE_SHARED).nth(3).click()
    page.locator("#places").get_by_role("link", name="phases.c:30").click()
    assert target_in_view(page)[-2] == "30"
    assert "add $2, (%rax)" in page.inner_text("#code details[open]")


def test_bytes_and_matrix_of_64_threads(show):
    def behaviour(thread, times, random):
        return thread, READ if thread == 5 else UPDATE

    page = show(synthetic.analysed(synthetic.recording(behaviour, 64, 300, size=1)))
    assert (page.locator(".bytes .written").count(), page.inner_text(".bytes .read")) == (63, "r")
    assert page.locator("#matrix th[scope=row]").count() == 64
    box = page.locator("#matrix").bounding_box()
    assert box["x"] + box["width"] < page.viewport_size["width"] and box["height"] < 900


def test_a_speedup_and_notes_are_given():
    view = classify_recording(phased(), Options(), silent)
    summary = summarise(view)
    findings = [replace(summary.findings[0], speedup=Speedup(1.5, 1.25, 1.75))]
    page = render_page(view, replace(summary, findings=findings), timeline(view))
    assert "1.50x as fast in CPU time (1.25x to 1.75x)" in page and "</b> noted" in page


def test_nothing_seen(show):
    profile = synthetic.analysed(synthetic.recording(lambda *_: -1, samples=3))
    for part in (profile, profile.filter(time=(0, 1e-9))):
        page = show(part)
        assert page.inner_text("h1").startswith("Inconclusive.")
        assert "No access with a known address was seen." in page.inner_text("#timeline")
        assert page.locator("dt:text('User time') + dd").inner_text() == "not known"


@pytest.mark.parametrize(
    "name", ["memory/c2c-coffeelake-false-sharing.data", "spe/SYNTHETIC-n1-all-sources.data"]
)
def test_hardware_sources_without_binaries(show, name):
    profile = hwcount.load(shared_data(f"perf-data/{name}"))
    page = show(profile)
    assert f"{profile.source} source" in page.inner_text(".facts")
    assert ("hitm" in page.inner_text("#instructions thead")) == (profile.source == "pebs")
    page.locator("#places a").first.click()
    assert page.locator(":target").is_visible()


@pytest.mark.parametrize("source", ["ibs", "signal"])
def test_other_sampled_sources(source):
    made = phased()
    catalogue = replace(made.catalogue, run=replace(made.catalogue.run, source=source))
    assert f"{source} source" in synthetic.analysed(replace(made, catalogue=catalogue)).to_html()


@pytest.mark.parametrize("source", ["compiled", "emulated"])
def test_exact_sources(show, compiled, tmp_path, monkeypatch, source):
    monkeypatch.setenv("CORPUS_SECONDS", "0.1")
    file, program = PROGRAMS / "phases.c", tmp_path / "phases"
    if source == "compiled":
        run(*HWCOUNT, "cc", need("gcc"), "-O2", "-pthread", f"-I{CORPUS}", file, "-o", program)
    else:
        need(f"qemu-{platform.machine()}")
        program = compiled(file, "-O2")
    page = show(hwcount.sharing([program], source=source))
    timeline = page.inner_text("#timeline")
    assert "is approximate" in timeline and LOWER_BOUND not in timeline
    (line,) = marked_lines(file, "contended")
    page.locator("#places").get_by_role("link", name=f"phases.c:{line}").click()
    assert "/* contended */" in target_in_view(page)[-1]
    page.locator("#instructions .address a").first.click()
    assert any(target_in_view(page)[:2])


def test_a_million_samples_fit_in_5_mb():
    page = synthetic.analysed(synthetic.crowded(10**6), slot=0.0129).to_html()
    assert len(page.encode()) <= 5_000_000
    left_out = set(re.findall(r"Left out: [\d,]+ ([a-z ]+)", page))
    assert left_out >= {"smaller findings", "more threads", "quieter source lines"}
    assert left_out >= {
        f"less contended {what}" for what in ("threads", "functions", "instructions")
    }
    assert "Each column joins 5 slots" in page
