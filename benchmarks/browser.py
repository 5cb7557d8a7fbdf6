"""The report's speed and size, in headless Chromium. python benchmarks/browser.py"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import ortview

sys.path.extend(str(Path(__file__).parent.parent / name) for name in ("tests", "scripts"))
from support import FP32, built, node, pool

OPS = ("MatMul", "Add", "Softmax", "Transpose", "Conv")
# The script time of each frame: the event's handlers, and all that they ask to have drawn.
FRAMES = """async () => {
  const canvas = document.querySelector(".ov-timeline canvas");
  const { left, top } = canvas.getBoundingClientRect();
  const request = window.requestAnimationFrame.bind(window);
  let spent = 0;
  const timed = (action) => {
    const start = performance.now();
    action();
    spent += performance.now() - start;
  };
  window.requestAnimationFrame = (action) => request(() => timed(action));
  const times = [];
  for (let frame = 0; frame < 300; frame++) {
    const turn = [{ deltaY: -60 }, { deltaX: 40 }, { deltaY: 60 }][Math.floor(frame / 20) % 3];
    const place = { clientX: left + 600, clientY: top + 40, cancelable: true };
    spent = 0;
    timed(() => canvas.dispatchEvent(new WheelEvent("wheel", { ...turn, ...place })));
    await new Promise((done) => request(() => setTimeout(done)));
    times.push(spent);
  }
  return times;
}"""
# From each event until its frame has been drawn.
ANSWERS = """async (what) => {
  const input = document.querySelector(".ov-search input");
  const titles = [...document.querySelectorAll(".ov-head button:enabled")];
  const type = (text) => () => {
    input.value = text;
    input.dispatchEvent(new Event("input"));
  };
  const actions = what === "sort"
    ? [...titles, ...titles].map((title) => () => title.click())
    : ["l", "la", "layer.1", "layer.1 mat", "m", "softmax", "zzz", "4", ""].map(type);
  input.focus();
  const times = [];
  for (const action of actions) {
    const start = performance.now();
    action();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    times.push(performance.now() - start);
  }
  return times;
}"""
FIRST_PICTURE = """new MutationObserver(() => {
  if (document.querySelector("canvas[data-window]")) window.drawnAt ??= performance.now();
}).observe(document, { subtree: true, attributes: true })"""


def profile_of(nodes, calls, runs, has_gauges=False, seed=0):
    """With `has_gauges`, the calls carry what the thread and memory tracks show."""
    rng = np.random.default_rng(seed)
    names = [
        (f"/layer.{n // 50}/unit.{n // 5 % 10}/{OPS[n % 5]}", OPS[n % 5]) for n in range(nodes)
    ]
    times_us = rng.lognormal(3, 1, (runs, calls)).astype(int).tolist()

    def call(n, time_us):
        name, op = names[n % nodes]
        if not has_gauges:
            return node(name, time_us, op)
        threads = pool(own=time_us // 2, workers=((n, 1), (n // 2, 2)))
        return node(name, time_us, op, mem_bytes_in_use=str(n % 97 * 4096), **threads)

    return built([[call(n, time_us) for n, time_us in enumerate(run)] for run in times_us])


def main(folder, browser):
    def opened(label, profile):
        path = profile.save_html(folder / "report.html")
        page = browser.new_page(viewport={"width": 1400, "height": 1000}, bypass_csp=True)
        page.add_init_script(FIRST_PICTURE)
        page.goto(f"{path.as_uri()}#tab=Slowest")
        first_ms = page.wait_for_function("window.drawnAt").json_value()
        omissions = page.locator(".ov-omissions").text_content() or "Every call is there."
        print(f"{label}: {path.stat().st_size / 1e6:.2f} MB, first picture {first_ms:.0f} ms")
        print(f"  {omissions}")
        return page

    def show(label, times_ms):
        median, p95 = np.percentile(times_ms, [50, 95])
        print(f"  {label}: median {median:.1f} ms, p95 {p95:.1f} ms, most {max(times_ms):.1f} ms")

    opened("MiniLM, 2 MB of JSON", ortview.load(FP32))
    opened("15,000 events", profile_of(2_500, 2_500, 6))
    page = opened("A run of 100,000 calls", profile_of(2_500, 100_000, 1, has_gauges=True))
    show("pan and zoom", page.evaluate(FRAMES))
    sides = [profile_of(10_000, 10_000, 6, has_gauges=True, seed=seed) for seed in (0, 1)]
    page = opened("A comparison of 10,000 nodes", ortview.compare(*sides))
    show("pan and zoom", page.evaluate(FRAMES))
    page = opened("50,000 nodes", profile_of(50_000, 50_000, 2))
    for what in ("search", "sort"):
        show(what, page.evaluate(ANSWERS, what))
    opened("A million events, 200,000 nodes", profile_of(200_000, 200_000, 5))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        main(Path(scratch), playwright.chromium.launch(executable_path=shutil.which("chromium")))
