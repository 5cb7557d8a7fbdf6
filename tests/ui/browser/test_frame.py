"""The viewer as an application: its frame, links and history, and pages of many sessions."""

import msgspec
import pytest
from browsers import DETAILS, TIMELINE, ChromiumTab, on_lowest_track, run_window
from support import FALLBACK, FP32, INT8, as_bytes, built, events_of, node

import ortview
from ortview.core.manifest import Manifest, StoredSession

pytestmark = pytest.mark.slow
APPLICATION_GUTTER_PX = 170
CUT_NUMBERS = """const { right } = document.querySelector(".ov-table").getBoundingClientRect();
    return [...document.querySelectorAll(".ov-body .ov-row > :not(.ov-name, .ov-text)")]
      .filter((cell) => {
        const box = cell.getBoundingClientRect();
        const isPartlyHidden = box.left < right - 2 && box.right > right + 2;
        return cell.checkVisibility() && (isPartlyHidden || cell.scrollWidth > cell.clientWidth);
      })
      .map((cell) => cell.textContent)"""


@pytest.fixture(scope="module")
def convolutions():
    run = [node("/a/fused", 3000, "FusedConv"), node("/a/plain", 2000, "Conv")]
    run += [node(f"/b/n{n}", 10 + n, "Relu") for n in range(100)]
    return built([run] * 6, gap=0, outside=0)


def address(tab):
    return tab.run("return location.hash")


def test_tables_scroll_under_a_timeline_that_stays(browser, report, convolutions):
    tab = ChromiumTab(browser, 1280, 800)
    tab.open(report(convolutions) + "#tab=Slowest")
    tab.window_us()
    timeline = tab.box(TIMELINE)
    assert not tab.texts(f"{DETAILS} dl")
    tab.run("document.querySelector('.ov-table').scrollTop = 1e6")
    tab.click(".ov-body .ov-row", "/b/n0")
    tab.until_text(DETAILS, "/b/n0")
    assert tab.box(TIMELINE) == timeline
    assert tab.run("return document.documentElement.scrollHeight") == 800

    tab.click(".ov-head button", "node")
    tab.until(lambda: tab.column("node")[0] == "/a/fused")
    assert tab.run("return document.querySelector('.ov-table').scrollTop") == 0

    left, top, _, _ = tab.box(".ov-splitter")
    tab.drag((left + 300, top + 2), (left + 300, top + 102))
    assert tab.box(".ov-splitter")[1] == pytest.approx(top + 100, abs=2)
    tab.type("?")
    tab.until_text(".ov-help", "Measure a span")


def test_a_click_on_a_call_does_not_move_the_view(tab, report, convolutions):
    tab.open(report(convolutions))
    window, place = tab.window_us(), on_lowest_track(tab, 0.35)
    tab.drag(place)
    tab.until_text(DETAILS, "/a/plain")
    assert (tab.window_us(), on_lowest_track(tab, 0.35)) == (window, place)


def test_an_op_is_a_link_to_exactly_that_op(chromium, report, convolutions):
    chromium.open(report(convolutions) + "#tab=Slowest")
    chromium.window_us()
    chromium.click(".ov-body .ov-row", "/a/plain")
    chromium.click(f"{DETAILS} .ov-inline button", "Conv")
    chromium.until(lambda: chromium.column("node") == ["/a/plain"])
    chromium.click("header span[role=link]", "elementwise ops")
    chromium.until_text(".ov-count", "100 nodes")


def test_back_and_forward_retrace_each_step(chromium, report, convolutions):
    chromium.open(report(convolutions))
    opening = chromium.window_us()
    chromium.type("[")
    chromium.until(lambda: address(chromium))
    earlier_run = chromium.window_us()
    chromium.drag(on_lowest_track(chromium, 0.1))
    chromium.until(lambda: "node=" in address(chromium))
    chromium.page.go_back()
    chromium.until(lambda: not chromium.texts(f"{DETAILS} dl"))
    assert chromium.window_us() == earlier_run
    chromium.page.go_back()
    chromium.until(lambda: chromium.window_us() == opening)
    chromium.page.go_forward()
    chromium.page.go_forward()
    chromium.until_text(DETAILS, "/a/fused")


def test_the_address_keeps_the_tab_the_filter_and_the_order(chromium, report, convolutions):
    chromium.open(report(convolutions))
    chromium.click(".ov-tabs button", "Slowest")
    chromium.click(".ov-head button", "node")
    chromium.type("/n1")
    chromium.until(lambda: "find=n1" in address(chromium))
    rows = chromium.column("node")
    assert rows[:2] == ["/b/n1", "/b/n10"]
    chromium.open(chromium.run("return location.href"))
    assert chromium.column("node") == rows


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("sources", [[FALLBACK], [FP32, INT8]], ids=["profile", "comparison"])
def test_no_number_is_cut(browser, report, sources, width):
    tab = ChromiumTab(browser, width, 900)
    tab.open(report(ortview.compare(*sources) if len(sources) > 1 else ortview.load(*sources)))
    tab.click(".ov-tabs button", "Slowest" if len(sources) == 1 else "Nodes")
    tab.until(lambda: tab.texts(".ov-body .ov-row"))
    assert tab.run(CUT_NUMBERS) == []
    tab.click(".ov-body .ov-row")  # the details narrow the table
    tab.until(lambda: tab.texts(DETAILS))
    tab.window_us()
    assert tab.run(CUT_NUMBERS) == []
    left, _, strip_width, _ = tab.box(".ov-picker .ov-runs canvas")
    assert left + strip_width <= width
    tab.page.close()


def test_arrows_lead_from_a_launch_to_its_kernels(chromium, report):
    run = [node("conv", 50, "Conv", on="CUDA", kernels=[300, 200]), node("shape", 900, "Shape")]
    chromium.open(report(built([run] * 4)) + "#tab=Slowest")
    for name, arrows in (("conv", "2"), ("shape", "0")):
        chromium.click(".ov-body .ov-row", name)
        chromium.window_us()
        assert chromium.page.locator(TIMELINE).get_attribute("data-arrows") == arrows


def test_the_link_to_the_first_run_shows_that_run(chromium, report):
    profile = built([[node("a", time_us)] for time_us in (90_000, *[1000] * 9)])
    chromium.open(report(profile))
    chromium.window_us()
    chromium.click(".ov-tabs button", "Findings")
    chromium.click(".ov-content [data-run]")
    chromium.until_text(".ov-caption", "warm-up")
    assert chromium.page.locator(".ov-picker input").input_value() == "0"


def write_sessions(folder, sessions, threads):
    """Every session has a run on each thread. Each run starts 100 µs after the one before."""
    stored = []
    for number in range(sessions):
        name, length_us, events, runs = f"model-{number}", 2000 - 10 * number, [], []
        for thread in range(threads):
            run = events_of([[node(f"/{name}/Conv", length_us)]], gap=0, outside=0)[1:]
            events += [event | {"ts": 100 * thread, "tid": thread + 1} for event in run]
            runs.append((100 * thread, length_us, thread))
        (folder / f"{name}.json").write_bytes(as_bytes(events))
        stored.append(StoredSession(name, f"{name}.json", pid=1, model_key=name, runs=runs))
    manifest = Manifest(1, "app.py", 3000, sessions=stored)
    (folder / "application.json").write_bytes(msgspec.json.encode(manifest))
    return ortview.load(folder)


def test_the_last_of_many_sessions_opens(chromium, report, tmp_path):
    chromium.open(report(write_sessions(tmp_path, sessions=15, threads=1)) + "#tab=Sessions")
    chromium.window_us()
    chromium.run("document.querySelector('.ov-table').scrollTop = 1e6")
    chromium.click(".ov-body .ov-row", "model-14")
    chromium.until(lambda: chromium.texts(".ov-back"))
    chromium.until_text("header", "model-14")
    chromium.until(lambda: "session=14" in address(chromium))
    chromium.page.go_back()
    chromium.until(lambda: not chromium.texts(".ov-back"))


def test_the_details_of_a_launch_name_its_kernels(chromium, report):
    events = events_of([[node("conv", 50, "Conv", on="CUDA", kernels=[300])]] * 4, outside=400)
    for one in events:
        one["name"] = "sm90_xmma_fprop" if one["cat"] == "Kernel" else one["name"]
    chromium.open(report(ortview.load(as_bytes(events))) + "#tab=Slowest")
    chromium.click(".ov-body .ov-row", "conv")
    assert "sm90_xmma_fprop" in chromium.texts(DETAILS)[0]


def test_enter_opens_the_selected_run_of_the_last_thread(chromium, report, tmp_path):
    application = write_sessions(tmp_path, sessions=1, threads=6)
    chromium.open(report(application))
    chromium.window_us()
    # Only the last thread's run is still going at 2,450 µs.
    x, lowest_y = on_lowest_track(chromium, 2450 / 3000, APPLICATION_GUTTER_PX)
    hovered = set()
    for y in range(int(lowest_y), int(chromium.box(TIMELINE)[1]) + 22, -6):
        chromium.page.mouse.move(x, y)
        for text in chromium.texts(".ov-tooltip"):
            if "2.00 ms" in text:
                hovered.add(y)
    assert 0 < max(hovered) - min(hovered) < 40  # one lane of runs, and one of nodes
    chromium.drag((x, min(hovered)))
    chromium.type("\n")
    chromium.until(lambda: chromium.texts(".ov-back"))
    assert chromium.page.locator(".ov-picker input").input_value() == "5"
    window = chromium.page.locator("canvas[data-window]:visible").get_attribute("data-window")
    assert tuple(map(int, window.split())) == run_window(application["model-0"], 5)
