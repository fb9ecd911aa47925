"""The HTML report, as headless Chromium shows it."""

import pytest
from page_reading import WRITE_SHARED, column, target_in_view, texts
from support import PROGRAMS, marked_lines, program_for, shared_data, slow_unless
from synthetic import PHASE_FUNCTIONS, analysed, no_access, own_slot, recording, three_phases

import hwcount
from hwcount.analysis.explore.timeline import LOWER_BOUND
from hwcount.cli import main
from hwcount.data.access_ops import READ, UPDATE

MARKUP = "</script><!--<img src=x>&amp;\"'"


@pytest.mark.parametrize("suffix", [MARKUP, pytest.param("", marks=pytest.mark.slow)])
def test_from_a_band_to_a_source_line(show, suffix):
    page = show(analysed(three_phases(suffix)))
    assert page.inner_text("h1").startswith("False sharing: ")
    assert LOWER_BOUND in page.inner_text("#timeline")
    page.locator(WRITE_SHARED).nth(3).click()
    assert page.inner_text("#choice").startswith("Read-write, 2 to 4 threads")
    assert column(page, "#objects") == [f"data{suffix}globalfinding 1"]
    assert page.locator("#places small").all_text_contents() == ["write_together" + suffix]
    page.click("#places a")
    assert target_in_view(page)[-2:] == [
        "30",
        f"step2();{suffix}data{suffix}+0x0, data{suffix}+0x8finding 1",
    ]
    assert texts(page, "h4.file")[0] == texts(page, ".listing .file")[0] == f"src/phases{suffix}.c"
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_a_span_by_mouse_and_by_keyboard(show):
    page = show(analysed(three_phases()))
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
    page = show(analysed(recording(own_slot), slot=0.4))
    boxes = [band.bounding_box() for band in page.locator(WRITE_SHARED).all()]
    assert boxes[-1]["width"] < 0.6 * boxes[0]["width"]
    assert boxes[-1]["height"] == pytest.approx(boxes[0]["height"], rel=0.05)


def test_a_sliver_of_a_last_slot_does_not_set_the_scale(show):
    made = recording(own_slot)
    slot = (made.samples.time[-1] - 1000) / 2e9
    page = show(analysed(made, slot=slot))
    assert page.get_attribute("#to", "max") == "3"
    assert page.locator(WRITE_SHARED).first.bounding_box()["height"] > 150


def test_sorting(show):
    page = show(analysed(three_phases()))
    by_name = page.locator("#functions").get_by_role("button", name="function")
    by_name.click()
    assert column(page, "#functions") == sorted(PHASE_FUNCTIONS)
    by_name.press("Enter")
    assert column(page, "#functions") == sorted(PHASE_FUNCTIONS, reverse=True)
    page.locator("#instructions").get_by_role("button", name="address").click()
    assert column(page, "#instructions") == ["0xf0", "0x100", "0x110"]
    page.locator("#instructions").get_by_role("button", name="false").click()
    assert column(page, "#instructions")[0] == "0x110"


def test_without_source_text(open_html, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    analysed(three_phases()).save("run.hwc")
    assert main(["report", "run.hwc", "--no-source-text", "--html", "report.html"]) == 0
    page = open_html((tmp_path / "report.html").read_text())
    assert "step2" not in page.content()
    page.locator(WRITE_SHARED).nth(3).click()
    page.locator("#places").get_by_role("link", name="phases.c:30").click()
    assert target_in_view(page)[-2] == "30"
    assert "add $2, (%rax)" in page.inner_text("#code details[open]")


def test_bytes_and_matrix_of_64_threads(show):
    def behaviour(thread, times, random):
        return thread, READ if thread == 5 else UPDATE

    page = show(analysed(recording(behaviour, 64, 300, size=1)))
    assert (page.locator(".bytes .written").count(), page.inner_text(".bytes .read")) == (63, "r")
    assert page.locator("#matrix th[scope=row]").count() == 64
    box = page.locator("#matrix").bounding_box()
    assert box["x"] + box["width"] < page.viewport_size["width"] and box["height"] < 900


def test_nothing_seen(show):
    profile = analysed(recording(no_access, samples=3))
    for part in (profile, profile.filter(time=(0, 1e-9))):
        page = show(part)
        assert page.inner_text("h1").startswith("Inconclusive.")
        assert "No access with a known address was seen." in page.inner_text("#timeline")
        assert page.locator("dt:text('User time') + dd").inner_text() == "not known"


@pytest.mark.parametrize(
    "name",
    [
        "memory/c2c-coffeelake-false-sharing.data",
        pytest.param("spe/SYNTHETIC-n1-all-sources.data", marks=pytest.mark.slow),
    ],
)
def test_hardware_sources_without_binaries(show, name):
    profile = hwcount.load(shared_data(f"perf-data/{name}"))
    page = show(profile)
    assert f"{profile.source} source" in page.inner_text(".facts")
    assert ("hitm" in page.inner_text("#instructions thead")) == (profile.source == "pebs")
    page.locator("#places a").first.click()
    assert page.locator(":target").is_visible()


@pytest.mark.parametrize(
    "source", ["compiled", slow_unless(False, "translated"), slow_unless(False, "emulated")]
)
def test_exact_sources(show, tmp_path, monkeypatch, source):
    monkeypatch.setenv("CORPUS_SECONDS", "0.1")
    file = PROGRAMS / "phases.c"
    program = program_for(source, file, tmp_path)
    page = show(hwcount.sharing([program], source=source))
    timeline = page.inner_text("#timeline")
    assert "are estimates" in timeline and LOWER_BOUND not in timeline
    (line,) = marked_lines(file, "contended")
    page.locator("#places").get_by_role("link", name=f"phases.c:{line}").click()
    assert "/* contended */" in target_in_view(page)[-1]
    page.locator("#instructions .address a").first.click()
    assert any(target_in_view(page)[:2])
