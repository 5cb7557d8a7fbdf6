"""Draw docs/pictures/ from the samples. Needs tmux and Chromium."""

import shutil
import tempfile
from pathlib import Path

import screens
from playwright.sync_api import sync_playwright

import ortview

ROOT = Path(__file__).parent.parent
SAMPLES, PICTURES = ROOT / "sample_profiles", ROOT / "docs/pictures"


def terminal(names, size, keys=()):
    screen = screens.capture([SAMPLES / name for name in names], size, keys)
    frame = f"width:{size[0] * screens.CELL_WIDTH}px;padding:8px;background:{screens.BACKGROUND}"
    return f'<div id="picture" style="{frame}">{screens.as_svg(screen, size)}</div>'


def overview(name):
    page = ortview.load(SAMPLES / name)._repr_mimebundle_()["text/html"]
    return f'<div id="picture" style="width:900px;padding:8px;font-family:sans-serif">{page}</div>'


def viewer(browser):
    with tempfile.TemporaryDirectory() as folder:
        path = ortview.load(SAMPLES / "minilm_fp32.json.gz").save_html(Path(folder, "r.html"))
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(f"{path.as_uri()}#tab=Slowest")
        page.locator(".ov-body .ov-row").nth(1).click()
        page.wait_for_timeout(500)
        page.screenshot(path=PICTURES / "viewer.png")


if __name__ == "__main__":
    pages = {
        "terminal": terminal(["webgpu_fallback.json"], (132, 30)),
        "application": terminal(["ocr"], (132, 26)),
        "layers": terminal(["openvino_layers.json"], (132, 34)),
        "comparison": terminal(["minilm_fp32.json.gz", "minilm_int8.json.gz"], (144, 38)),
        "notebook": overview("minilm_fp32.json.gz"),
    }
    PICTURES.mkdir(exist_ok=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for title, content in pages.items():
            page = browser.new_page(viewport={"width": 1400, "height": 1000})
            page.set_content(f"<!doctype html>{content}")
            page.locator("#picture").screenshot(path=PICTURES / f"{title}.png")
        viewer(browser)
