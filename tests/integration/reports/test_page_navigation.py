"""Finding one's way about the HTML report, in windows of any width."""

from dataclasses import replace

import pytest
from page_reading import WRITE_SHARED, column, is_on_top, target_in_view, texts
from support import TESTS
from synthetic import analysed, crowded, own_line, own_slot, recording, three_phases
from synthetic_jobs import job_of, with_many_ranks

import hwcount
from hwcount.reports.page import limits

SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("main *")]
  .filter((e) => e.checkVisibility() && [...e.childNodes].some((node) => node.data?.trim()))
  .map((e) => parseFloat(getComputedStyle(e).fontSize) * (e.getScreenCTM?.().a ?? 1)))"""
BOXES = "(elements) => elements.map((element) => element.getBoundingClientRect().toJSON())"
LAST_ROW = "#code details:nth-of-type(2) .disassembly tbody tr:last-child"


@pytest.fixture(scope="module")
def phases():
    return analysed(three_phases()).to_html()


@pytest.fixture(scope="module")
def crowd():
    """It has over 20 findings, 14 threads, long names and long listings."""
    with pytest.MonkeyPatch.context() as patch:  # a smaller page is quicker to open
        patch.setattr(limits, "MAX_TABLE_ROWS", 60)
        patch.setattr(limits, "MAX_ALL_LISTING_ROWS", 350)
        return analysed(crowded(14_000, threads=14, objects=40, instructions=700)).to_html()


@pytest.fixture(scope="module")
def exact():
    return hwcount.load(TESTS / "layouts/recordings/slices_rows-3.exact.hwc").to_html()


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Of every four ranks, one is clean, one has sharing, one is too short and one fails."""
    ranks = [
        recording(own_line),
        recording(own_slot),
        recording(own_line, samples=20),
        recording(own_line, status=3),
    ]
    return with_many_ranks(job_of(tmp_path_factory.mktemp("job"), ranks), 1000).to_html()


def boxes(page, selector):
    found = page.locator(selector).evaluate_all(BOXES)
    assert found
    return found


@pytest.mark.parametrize("name", ["crowd", "exact", "job"])
def test_narrow_windows(open_html, request, name):
    page = open_html(request.getfixturevalue(name), width=390)
    for width in (390, 640, 920):
        page.set_viewport_size({"width": width, "height": 720})
        page.evaluate("new Promise(requestAnimationFrame)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(SMALLEST_TEXT) >= 11
        for box in boxes(page, "#code details[open] .text"):
            assert box["right"] <= width and box["width"] >= 200
        assert min(box["width"] for box in boxes(page, "#finding-1 .bytes i")) >= 11
        assert max(box["right"] for box in boxes(page, "#finding-1 td")) <= width
        (title,) = boxes(page, "#finding-1 summary")
        assert boxes(page, "#finding-1 .aside")[0]["bottom"] <= title["bottom"]


def test_a_narrow_byte_map_keeps_every_byte(show):
    page = show(analysed(recording(own_slot, threads=4, samples=300)), width=390)
    titles = page.locator(".bytes .written").evaluate_all("(all) => all.map(({ title }) => title)")
    assert titles == [f"byte {offset}: written" for offset in range(32)]
    assert texts(page, ".ruler span") == [str(offset) for offset in range(0, 64, 8)]


def test_a_click_chooses_one_phase(open_html, phases):
    page = open_html(phases)
    page.locator(WRITE_SHARED).nth(3).click()
    columns = int(page.get_attribute("#to", "max"))
    assert int(page.input_value("#from")) == pytest.approx(2 / 3 * columns, abs=1)
    box = page.locator("#chart").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + 34)  # above the bands
    span = [int(page.input_value(end)) for end in ("#from", "#to")]
    assert span == pytest.approx([columns / 3, 2 / 3 * columns], abs=1)


def test_back_keeps_the_timeline_and_the_focus(open_html, phases):
    page = open_html(phases)

    def timeline():
        values = [page.input_value(control) for control in ("#from", "#to", "#measure")]
        return values, page.inner_text("#choice"), texts(page, "#axes text")

    page.press("#places a", "Enter")
    assert page.evaluate("document.activeElement.matches('tr:target')")
    page.select_option("#measure", "share")
    page.press("#to", "ArrowLeft")
    chosen = timeline()
    page.go_back()
    assert timeline() == chosen

    page.press("#places a", "Enter")
    page.go_back()
    page.wait_for_selector("#places a:focus")
    assert is_on_top(page.locator("#places a").first)

    page.goto("about:blank")
    page.go_back()
    values, choice, axes = timeline()
    assert values[2] == "rate" and "100%" not in axes
    assert values[1] == page.get_attribute("#to", "max") and choice.endswith("3,000 samples")


@pytest.mark.parametrize("width", [1280, pytest.param(390, marks=pytest.mark.slow)])
def test_a_jump_into_a_long_listing_keeps_its_headings(open_html, crowd, width):
    page = open_html(crowd, width=width)
    page.evaluate(f"location.hash = document.querySelector('{LAST_ROW}').id")
    page.wait_for_selector("tr:target:focus")
    cells = target_in_view(page)
    assert is_on_top(page.locator("table:has(tr:target) h4"))
    page.wait_for_function("() => history.state?.open")
    page.reload()
    assert target_in_view(page) == cells


def test_an_address_opens_its_listing(open_html, phases):
    page = open_html(phases)
    address = page.url + page.locator("#places a").last.get_attribute("href")
    page.goto("about:blank")
    page.goto(address)
    assert target_in_view(page)[-2] in ("10", "20")


def test_sorting_and_filtering(open_html, crowd):
    page = open_html(crowd)
    assert page.locator(".finding").count() == 20
    scroller = page.locator("#instructions .scroll")
    scroller.evaluate("(box) => (box.scrollTop = 2000)")
    page.click("#instructions th.address")
    assert scroller.evaluate("(box) => box.scrollTop") == 0

    page.fill("#functions input", "F3< 3.CPP")
    assert column(page, "#functions", 2) == ["3.cpp"]
    assert page.inner_text("#functions output") == "Showing 1 of 7."
    page.fill("#lines input", "data7<")
    assert {name.partition("<")[0] for name in column(page, "#lines", 2)} == {"data7"}

    page.fill("#code input", "no such text")
    assert page.locator("#code details:visible").count() == 0
    page.click("#functions tr:not([hidden]) a")  # the filter gives way to a link
    assert page.inner_text("#code :target summary").startswith("f3<")
    assert page.input_value("#code input") == ""


def test_objects_lines_and_code_lead_to_their_findings(open_html, crowd):
    page = open_html(crowd)
    name = page.inner_text("#finding-7 summary .name").partition("<")[0] + "<"
    for table in ("#objects", "#lines"):
        (row,) = texts(page, f"{table} tr:has([href='#finding-7'])")
        assert name in row
    page.click("#objects [href='#finding-7']")
    assert is_on_top(page.locator("#finding-7[open] summary"))
    line = page.locator("#finding-7 .stacked a").first.get_attribute("href")
    assert "finding 7" in texts(page, f"{line} .tag")


def test_an_exact_run_with_sharing(open_html, exact):
    page = open_html(exact)
    assert texts(page, "#lines tbody tr:first-child .tag") == ["finding 1"]
    assert "A cold miss is" in page.inner_text("#verdict")
    listing = "#code details[open]"
    titles = texts(page, f"{listing} .disassembly .columns th")
    assert "false" in titles and "capacity" not in titles
    for number in range(1, len(titles) + 1):
        assert any(column(page, f"{listing} .disassembly", number))
    page.locator(f"{listing} .disassembly .hot .tag").first.click()
    assert page.get_attribute(":target", "id") == "finding-1"


def test_a_job(open_html, job):
    page = open_html(job)
    assert page.inner_text("h1").startswith("False sharing: 33% of the samples")
    assert "250 false sharing, 250 inconclusive, 500 clean." in page.inner_text("#ranks p")
    assert page.inner_text(".spread").startswith("Over 750 ranks: its share is from 0.0% to 9")
    assert column(page, "#functions", 3) == ["1,510,000"]
    of_one_rank = page.locator("section:has(h2 .tag:text-is('rank 1 only'))")
    ids = of_one_rank.evaluate_all("(all) => all.map(({ id }) => id)")
    assert ids == ["timeline", "waiting", "threads", "lines", "code"]

    first = texts(page, "#rank-table tbody tr:first-child td")
    assert first[:7] == ["3", "clean", "0.0%", "2,000", "1.00", "3", "node0"]
    page.click("#rank-table th:has-text('seconds')")
    assert column(page, "#rank-table", 5)[::999] == ["1.00", "0.02"]
    page.click("#rank-table th:has-text('rank')")
    page.fill("#ranks input", "node124 inconclusive")
    assert column(page, "#rank-table") == ["994", "998"]
    assert column(page, "#rank-table", 3) == ["not known"] * 2


def test_an_id_and_a_reason_stay_text(show):
    markup = "a.out:<img src=x>`two  spaces`\"'#"
    profile = analysed(three_phases())
    (finding,) = profile.findings
    profile.findings[0] = replace(finding, id=markup, accepted=True, accepted_reason=markup)
    page = show(profile)
    assert page.inner_text("#finding-1 .id") == f"Id: {markup}"
    assert page.text_content("#finding-1 .note") == f"Accepted by the baseline: {markup}"
    page.click("#finding-1 .id code")
    assert page.evaluate("getSelection().toString()") == markup


def test_links_work_in_a_notebook_frame(open_html):
    frame = open_html(analysed(three_phases())._repr_html_()).frame_locator("iframe")
    frame.locator("#places a").last.click()
    assert frame.locator("tr:target").is_visible()
