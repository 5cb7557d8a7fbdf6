"""The report, opened from disk. Tests that take `tab` run in Chromium and in Firefox."""

from itertools import pairwise

import pytest
from browsers import DETAILS, ChromiumTab, on_lowest_track, run_window
from support import FALLBACK, FP32, HOSTILE_NAMES, INT8, built, node

import ortview
from ortview.core import units

pytestmark = pytest.mark.slow
NODES = 3000


@pytest.fixture(scope="module")
def large():
    """Node n takes 10 + n % 7 µs; in the first run, the last one takes a second."""

    def run(last_us):
        names = [f"/block{'ABC'[n // 1000]}/unit{'xy'[n % 2]}/n{n}" for n in range(NODES - 1)]
        nodes = [node(name, 10 + n % 7) for n, name in enumerate(names)]
        return [*nodes, node("/tail/last", last_us, "Softmax")]

    return built([run(1_000_000), *[run(2)] * 4], gap=0, outside=0)


@pytest.fixture(scope="module")
def large_report(report, large):
    return report(large)


@pytest.mark.parametrize("sources", [[FALLBACK], [FP32], [FP32, INT8]])
def test_every_tab_draws_and_no_request_is_made(chromium, report, sources):
    url = report(ortview.compare(*sources) if len(sources) > 1 else ortview.load(*sources))
    chromium.open(url)
    chromium.window_us()
    for title in chromium.texts(".ov-tabs button"):
        chromium.click(".ov-tabs button", title)
        chromium.until_text(".ov-covers", "Covers")
        for chart in chromium.page.locator(".ov-chart").all():
            assert chart.locator("svg rect, svg circle, svg path").count() > 3
        assert len(chromium.texts(".ov-content")[0]) > 20
    assert chromium.requests == [url]


def test_any_run_can_be_seen_with_all_its_calls(tab, large, large_report):
    tab.open(large_report)
    tab.window_us()
    left, top, _, height = tab.box(".ov-picker .ov-runs")
    tab.drag((left + 4, top + height - 2))
    assert tab.window_us() == run_window(large, 0)
    tab.drag(on_lowest_track(tab, 0.5))
    tab.until_text(DETAILS, "/tail/last")
    tab.until_text(DETAILS, "1.00 s, 96% of run 0")
    tab.type("]")
    assert tab.window_us() == run_window(large, 1)
    tab.drag(on_lowest_track(tab, 0.5))
    tab.until_text(DETAILS, "/blockB/")
    tab.type("0")
    assert tab.window_us() == run_window(large, 1)
    tab.type("z")
    assert tab.window_us() == (0, run_window(large, 4)[1])


def test_the_wheel_a_drag_and_keys_move_the_window(tab, large_report):
    tab.open(large_report)
    start, end = tab.window_us()
    tab.wheel(on_lowest_track(tab, 0.5), -600)
    tab.until(lambda: tab.window_us()[0] > start)
    zoomed = tab.window_us()
    assert sum(zoomed) / 2 == pytest.approx((start + end) / 2, abs=100)
    tab.drag(on_lowest_track(tab, 0.6), on_lowest_track(tab, 0.4))
    dragged = tab.window_us()
    assert dragged[0] - zoomed[0] == pytest.approx(0.2 * (zoomed[1] - zoomed[0]), rel=0.02)
    tab.type("a")
    assert tab.window_us()[0] < dragged[0]


def test_a_dragged_span_sums_what_is_in_it(tab, report):
    run = [node("a", 1000), node("b", 2000, "Conv"), node("c", 1000)]
    tab.open(report(built([run] * 3, gap=0, outside=0)))
    tab.window_us()
    tab.drag(on_lowest_track(tab, 0.125), on_lowest_track(tab, 0.95), holding_shift=True)
    tab.until_text(DETAILS, "3 calls")
    conv, matmul = (text for text in tab.texts(".ov-sums > span")[0:3:2])
    assert conv == "2.00 ms"
    assert float(matmul.removesuffix(" ms")) == pytest.approx(1.3, abs=0.015)


def test_the_search_covers_every_node_and_steps_through_them(tab, large_report):
    tab.open(large_report + "#tab=Slowest")
    tab.window_us()
    tab.type("/n299")
    tab.until_text(".ov-count", "10 nodes")
    tab.type("\n\n")
    tab.until_text(".ov-count", "2 of 10")
    tab.until_text(DETAILS, "/blockC/unitx/n2990")
    assert len(tab.column("node")) == 10
    assert tab.texts(".ov-row[aria-selected=true] > :first-child") == ["/blockC/unitx/n2990"]
    start, end = tab.window_us()
    assert end - start < 100


def test_sorting_keeps_the_running_total_and_the_tree(tab, report):
    times = {"/a/x/1": 100, "/a/y/2": 400, "/b/x/3": 200, "/b/z/4": 300}
    tab.open(report(built([[node(*entry) for entry in times.items()]] * 3, gap=0, outside=0)))
    tab.click(".ov-tabs button", "Slowest")
    tab.click(".ov-head button", "node")
    assert tab.column("node") == list(times)
    assert tab.column("running total") == ["10%", "50%", "70%", "100%"]
    tab.click(".ov-tabs button", "Modules")
    tab.click(".ov-head button", "module")
    assert tab.column("module") == ["▾a", "x/1", "y/2", "▾b", "x/3", "z/4"]
    tab.click(".ov-head button", "module")
    assert tab.column("module") == ["▾b", "z/4", "x/3", "▾a", "y/2", "x/1"]


def test_a_finding_and_a_row_lead_to_the_timeline(tab, report):
    tab.open(report(ortview.load(FALLBACK)) + "#tab=Findings")
    whole = tab.window_us()
    tab.click(".ov-content [role=link]", "/layer.2/router/Hardmax")
    tab.until_text(DETAILS, "WebGPU has no kernel for Hardmax")
    start, end = tab.window_us()
    assert whole[0] < start < end < start + (whole[1] - whole[0]) / 10
    tab.click(".ov-tabs button", "Slowest")
    tab.until(lambda: tab.texts(".ov-row[aria-selected=true]"))
    tab.click(".ov-body .ov-row[aria-selected=true] + .ov-row")
    chosen = tab.texts(".ov-row[aria-selected=true] > :first-child")
    assert tab.texts(f"{DETAILS} h4") == chosen != ["/layer.2/router/Hardmax"]


def test_the_address_keeps_the_view(tab, large_report):
    tab.open(large_report)
    tab.window_us()
    tab.type("[/n1234\n")
    tab.until(lambda: "node=" in tab.run("return location.hash"))
    window, details = tab.window_us(), tab.texts(DETAILS)
    tab.open(tab.run("return location.href"))
    tab.until_text(DETAILS, "n1234")
    assert (tab.window_us(), tab.texts(DETAILS)) == (window, details)


def test_names_stay_text(tab, report):
    names = HOSTILE_NAMES[:6]
    tab.open(report(built([[node(name, 500, name) for name in names]] * 2)))
    tab.click(".ov-tabs button", "Slowest")
    assert sorted(tab.column("node")) == sorted(names)
    tab.click(".ov-body .ov-row", "<a href")
    tab.until_text(DETAILS, names[1])
    assert tab.run("return document.querySelectorAll('body a').length") == 0


def test_a_comparison_marks_a_match_on_one_scale(tab, report):
    comparison = ortview.compare(FP32, INT8)
    tab.open(report(comparison) + "#tab=Nodes")
    start, end = tab.window_us()
    assert start == 0
    assert f"typical, {units.duration(end)}" == tab.texts(".ov-caption")[0]
    tab.click(".ov-body .ov-row", "layer.1/output/dense/MatMul")
    tab.click(".ov-links button", "layer.1/output/dense/MatMul_quant")
    tab.until_text(f"{DETAILS} h4", "/encoder/layer.1/output/dense/MatMul_quant")
    assert tab.texts(".ov-sides > dt")[:4] == ["", "A", "B", "typical run"]
    assert "aligned=1" in tab.until(lambda: tab.run("return location.hash"))
    tops = tab.run("return [...document.querySelectorAll('.ov-runs')].map((s) => s.dataset.top)")
    assert len(tops) == 2
    assert tops[0] == tops[1]
    tab.click(".ov-tabs button", "Recordings")
    tab.until_text(".ov-content", INT8.name)


def test_tables_say_which_runs_they_cover_and_can_follow_one(chromium, report):
    runs = [[node("a", time_us), node("b", 50)] for time_us in (9000, 100, 100, 100, 100)]
    chromium.open(report(built(runs)) + "#tab=Slowest&run=0")
    chromium.until_text(".ov-covers", "4 of 5 runs (1 warm-up run excluded)")
    assert chromium.column("time/run")[0] == "100 µs"
    chromium.click(".ov-options label")
    chromium.until_text(".ov-covers", "Covers run 0")
    assert chromium.column("time/run")[0] == "9.00 ms"


RECORD_LABELS = """const draw = CanvasRenderingContext2D.prototype.fillText;
    window.labels = [];
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
      const { width } = this.measureText(text);
      if (text && this.canvas.role === "img") labels.push([text, x, width, y]);
      draw.call(this, text, x, y);
    }"""


@pytest.mark.parametrize("zoom", ["", "w" * 12])
def test_on_a_phone_labels_stay_in_view_and_apart(browser, report, zoom):
    tab = ChromiumTab(browser, width=390)
    tab.open(report(ortview.load(FP32)))
    tab.window_us()
    tab.type(zoom)
    tab.window_us()
    tab.run(RECORD_LABELS)
    tab.type("c")
    tab.window_us()
    labels = sorted(tab.run("return labels"), key=lambda label: (round(label[3] / 3), label[1]))
    assert "encoder" in [label[0] for label in labels]
    for (_, x, width, y), (_, next_x, _, next_y) in pairwise(labels):
        assert abs(y - next_y) > 2 or x + width <= next_x
    assert tab.run("return document.documentElement.scrollWidth") == 390
    name = tab.box(".ov-body .ov-row > :first-child")
    tab.run("document.querySelector('.ov-table').scrollLeft = 200")
    assert tab.box(".ov-body .ov-row > :first-child") == name


def test_a_pinch_zooms(browser, large_report):
    tab = ChromiumTab(browser, width=390, has_touch=True)
    tab.open(large_report)
    start, end = tab.window_us()
    _, y = on_lowest_track(tab, 0.5)
    touch = tab.page.context.new_cdp_session(tab.page)
    for kind, apart in (("touchStart", 20), ("touchMove", 40), ("touchMove", 80)):
        points = [{"x": 220 + side * apart, "y": y, "id": side + 1} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    tab.until(lambda: tab.window_us()[1] - tab.window_us()[0] < 0.4 * (end - start))


@pytest.mark.parametrize("how", ["printed", "no scripts"])
def test_the_still_version_says_what_it_leaves_out(browser, large_report, how):
    page = browser.new_page(java_script_enabled=how == "printed")
    page.goto(large_report)
    if how == "printed":
        page.wait_for_selector("canvas[data-window]")
        page.emulate_media(media="print")
    shown = page.locator("body").inner_text()
    for text in ("median", "Findings", "Slowest nodes", "2,975 more rows"):
        assert text in shown
    assert page.locator("#still svg").first.is_visible()
    assert not page.locator(".ov").is_visible()


def test_a_page_that_must_stay_small_says_which_runs_it_has(chromium, report, large, monkeypatch):
    from ortview.ui.browser import page

    monkeypatch.setattr(page, "_SIZES", [page.PageSize(2 * NODES, None, 0)])
    chromium.open(report(large))
    chromium.until_text(".ov-omissions", "has the calls of runs 0, ")


def test_the_theme_follows_the_systems(chromium, large_report):
    chromium.open(large_report)
    chromium.window_us()
    assert not chromium.texts(".ov-dark")
    chromium.page.emulate_media(color_scheme="dark")
    chromium.until(lambda: chromium.texts(".ov-dark"))


def test_a_click_on_a_chart_selects_and_plotly_is_there_to_zoom(chromium, large, large_report):
    chromium.open(large_report + "#tab=Runs")
    point = chromium.page.locator(".ov-chart circle").first
    assert "run 0" in point.text_content()
    point.click()
    chromium.until(lambda: chromium.window_us() == run_window(large, 0))
    chromium.click(".ov-chart button", "Zoom")
    chromium.page.locator(".ov-chart .point").first.wait_for()
