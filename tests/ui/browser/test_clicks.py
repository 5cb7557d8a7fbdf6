"""A click selects what is drawn there. The raw events say which call that is."""

import json
import random
import re

import pytest
from browsers import DETAILS, GUTTER_PX, TIMELINE
from support import FP32, INT8
from tangled import tangled_profile, write_tangled_application

import ortview
from ortview.core import units

pytestmark = pytest.mark.slow
APPLICATION_GUTTER_PX = 170
# The titles that the canvas has drawn at its left edge, with their heights.
RECORD_TITLES = """const draw = CanvasRenderingContext2D.prototype.fillText;
    const clear = CanvasRenderingContext2D.prototype.clearRect;
    CanvasRenderingContext2D.prototype.clearRect = function (x, y, ...size) {
      if (this.canvas.role === "img" && !y) window.titles = [];
      clear.call(this, x, y, ...size);
    };
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
      if (this.canvas.role === "img" && !x) titles.push([text, y]);
      draw.call(this, text, x, y);
    }"""


def opened(tab, url):
    tab.page.add_init_script(RECORD_TITLES)
    tab.page.set_viewport_size({"width": 1400, "height": 2200})
    tab.open(url)
    tab.window_us()


def place_of(tab, time_us, y, gutter_px=GUTTER_PX):
    (start, end), (left, top, width, _) = tab.window_us(), tab.box(TIMELINE)
    return left + gutter_px + (time_us - start) / (end - start) * (width - gutter_px), top + y


@pytest.mark.parametrize(("callers", "titled"), [(2, "CPU$"), (1, "threads|CPU memory")])
def test_a_click_on_a_lane_or_a_gauge_selects_that_call(chromium, report, callers, titled):
    content, rng = tangled_profile(threads=callers), random.Random(0)
    events = json.loads(content)
    runs = sorted(
        (one["ts"], one["ts"] + one["dur"], one["tid"])
        for one in events
        if one["name"] == "model_run"
    )
    opened(chromium, report(ortview.load(content)))
    for run, (start, end, thread) in enumerate(runs):
        chromium.page.locator(".ov-picker input").fill(str(run))
        chromium.page.locator(".ov-picker input").press("Enter")
        assert chromium.window_us() == (start, end)
        titles = [(re.sub(r" t\d", "", title), y) for title, y in chromium.run("return titles")]
        lanes = [(title, y) for title, y in titles if re.search(titled, title)]
        calls = [
            one
            for one in events
            if one["tid"] == thread
            and start <= one["ts"] < end
            and one["args"].get("op_name") in ("Conv", "Relu", "MatMul", "Tanh")
        ]
        for call in rng.choices(calls, k=25):
            is_inside = "/cell/" in call["name"]
            y = rng.choice(
                [
                    y
                    for title, y in lanes
                    if not title.endswith("CPU") or title.startswith("↳") == is_inside
                ]
            )
            chromium.page.mouse.click(
                *place_of(chromium, call["ts"] + call["dur"] * rng.uniform(0.2, 0.8), y)
            )
            (shown,) = chromium.texts(DETAILS)
            assert call["name"].removesuffix("_kernel_time") in shown
            assert re.search(rf"this call{call['dur']} µs, \S+ of run {run}", shown)


@pytest.mark.parametrize("tab_name", ["Slowest", "Memory", "Modules"])
def test_a_click_on_any_cell_selects_that_row(chromium, report, tab_name):
    rng = random.Random(0)
    opened(chromium, report(ortview.load(tangled_profile())) + f"#tab={tab_name}")
    rows = (
        chromium.page.locator(".ov-body .ov-row")
        .filter(has_text="/")
        .filter(has_not_text=re.compile("[▸▾]"))
    )
    for _ in range(30):
        chromium.page.locator(".ov-search input").fill("")
        row = rows.nth(rng.randrange(rows.count()))
        cells = row.locator("> div").all_inner_texts()
        row.locator("> div").nth(rng.randrange(4)).click()
        assert chromium.texts(f"{DETAILS} h4")[0].endswith(cells[0].strip())
        if tab_name == "Memory":
            assert re.search(
                rf"this call{cells[3].split()[0]} µs, \S+ of run {cells[2]}",
                chromium.texts(DETAILS)[0],
            )


def test_a_double_click_on_an_applications_run_opens_that_run_or_none(chromium, report, tmp_path):
    rng = random.Random(0)
    opened(chromium, report(ortview.load(write_tangled_application(tmp_path / "app"))))
    titles = chromium.run("return titles")
    for number, run in rng.sample(
        [(number, run) for number in range(14) for run in (-1, 0, 1, 2)], 30
    ):
        shared = [y for title, y in titles if "others" in title]
        y = next((y for title, y in titles if title == f"model-{number}"), None) or shared[number]
        time_us = 1000 * number + 20_000 * (run + 1) + 1000
        chromium.page.mouse.dblclick(*place_of(chromium, time_us, y, APPLICATION_GUTTER_PX))
        if run in (0, 1):
            chromium.until(lambda: chromium.texts(".ov-back"))
            assert chromium.texts(".ov-caption")[0].endswith(
                units.duration(3000 + 100 * number + run)
            )
            assert chromium.page.locator(".ov-picker input").input_value() == str(run)
            assert f"model-{number}.json" in chromium.texts("header")[0]
            chromium.page.keyboard.press("Escape")
            chromium.until(lambda: not chromium.texts(".ov-back"))
        else:
            assert "run without nodes" in chromium.texts(DETAILS)[0]
            assert not chromium.texts(".ov-back")


def test_a_band_has_a_tooltip_and_a_click(chromium, report):
    opened(chromium, report(ortview.compare(FP32, INT8)))
    y = next(y for title, y in chromium.run("return titles") if title == "change")
    place = place_of(chromium, 5000, y - 20)
    chromium.page.mouse.move(*place)
    assert re.match(
        r"layer\.2: \S+× faster in a typical runIn the runs on screen",
        chromium.texts(".ov-tooltip")[0],
    )
    chromium.page.mouse.click(*place)
    assert "/encoder/layer.2/" in chromium.texts(f"{DETAILS} h4")[0]


def test_keys_open_the_tree_and_the_splitter_stays_in_the_window(chromium, report):
    chromium.open(report(ortview.load(FP32)))
    chromium.window_us()
    chromium.page.locator(".ov-table").focus()
    for key in ("ArrowDown", "Enter", "ArrowDown"):
        chromium.page.keyboard.press(key)
    assert chromium.texts(f"{DETAILS} h4")[0].startswith("/embeddings/")
    left, top, _, _ = chromium.box(".ov-splitter")
    low = chromium.box(TIMELINE)[3]
    chromium.drag((left + 300, top + 2), (left + 300, 1399))
    chromium.page.set_viewport_size({"width": 1400, "height": 700})
    chromium.window_us()
    _, top, _, height = chromium.box(".ov-lower")
    assert top + height <= 700
    assert height >= 120
    assert chromium.box(TIMELINE)[3] > low
