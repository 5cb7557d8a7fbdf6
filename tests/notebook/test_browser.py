"""In headless Chromium: the report, and a real JupyterLab."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

import nbformat
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from support import (
    FALLBACK,
    FP32,
    HOSTILE_NAMES,
    INT8,
    ROOT,
    as_bytes,
    built,
    cli,
    events_of,
    node,
)

import ortview

PATIENCE_MS = 90_000


def opened(browser, url):
    page, errors, requests = browser.new_page(viewport={"width": 1300, "height": 2000}), [], []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    return page, errors, requests


@pytest.mark.parametrize("sources", [[FALLBACK], [FP32], [FP32, INT8]])
def test_the_report_draws_and_makes_no_request(browser, sources, tmp_path):
    cli("report", *sources, "-o", tmp_path / "r.html")
    page, errors, requests = opened(browser, (tmp_path / "r.html").as_uri())
    page.wait_for_function(
        "[...document.querySelectorAll('.figure')].every(f => f.querySelector('.trace, .slice'))"
    )
    assert page.locator(".figure").count() >= 3
    assert page.locator("[data-title*=Share], [aria-label*=Share]").count() == 0
    assert (errors, requests) == ([], [(tmp_path / "r.html").as_uri()])


def test_the_reports_tables_sort_and_filter(browser, tmp_path):
    page, _, _ = opened(browser, ortview.load(FP32).save_html(tmp_path / "r.html").as_uri())
    table, ops = page.locator("#slowest table").first, ortview.load(FP32).ops()
    for _ in range(2):
        table.get_by_text("time/run").click()
    assert table.locator("td").first.inner_text() == ops["op"][-1]
    page.fill("nav input", "softmax")
    assert table.locator("tbody tr:visible td:first-child").all_inner_texts() == ["Softmax"]


def test_names_appear_as_typed(browser, tmp_path):
    names = HOSTILE_NAMES[:6]
    p = built([[node(name, 500, name) for name in names]] * 2)
    page, errors, _ = opened(browser, p.save_html(tmp_path / "r.html").as_uri())
    page.wait_for_selector("#slowest .ytick")
    assert sorted(page.locator("#slowest .ytick").all_text_contents()) == sorted(names)
    assert set(names) <= set(page.locator("#slowest td").all_inner_texts())
    page.locator("#timeline .trace").last.locator(".point").nth(3).hover(force=True)
    assert page.locator(".hovertext").text_content().startswith("$x$")
    assert (errors, page.locator("main a:not(.modebar-btn)").count()) == ([], 0)


@pytest.fixture
def lab(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = [
        f"--port={port}",
        "--ip=127.0.0.1",
        "--no-browser",
        "--allow-root",
        "--IdentityProvider.token=t",
        "--expose-app-in-browser",
    ]
    offline = [
        "--LabApp.news_url=",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    folders = {
        f"JUPYTER{name}_DIR": str(tmp_path / ".lab")
        for name in ("_CONFIG", "_RUNTIME", "LAB_WORKSPACES", "LAB_SETTINGS")
    }
    command = [sys.executable, "-m", "jupyterlab", *settings, *offline]
    server = subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | folders, stderr=subprocess.DEVNULL
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        while server.poll() is None:
            with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/api"):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/lab/tree/n.ipynb?token=t"
    finally:
        server.terminate()
        server.wait()


def test_jupyterlab(browser, lab, tmp_path):
    # Fixed durations: in a recording, a stall could fill the stretch that is zoomed into.
    body = [node("/rnn/cell/MatMul", 60), node("/rnn/cell/Tanh", 15, "Tanh")]
    run = [node("/rnn/Loop", 120_000, "Loop", inside=[body] * 1500)]
    (tmp_path / "p.json").write_bytes(as_bytes(events_of([run] * 3)))
    cells = [
        nbformat.v4.new_code_cell(code)
        for code in ("import ortview\np = ortview.load('p.json')\np", "p.explore()")
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "n.ipynb")
    page, errors, _ = opened(browser, lab)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    errors.clear()
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    overview, widget = (page.locator(".jp-CodeCell").nth(n) for n in (0, 1))
    overview.locator(".annotation", has_text="Slowest ops").wait_for()
    assert overview.locator(".point").count() > 3
    figure = overview.locator(".js-plotly-plot")
    height = figure.bounding_box()["height"]
    page.set_viewport_size({"width": 1100, "height": 2000})
    for command in (
        "'launcher:create'",
        "'docmanager:open', {path: 'n.ipynb'}",
        "'application:toggle-left-area'",
        "'apputils:change-theme', {theme: 'JupyterLab Dark'}",
    ):
        page.evaluate(f"async () => {{ await jupyterapp.commands.execute({command}) }}")
        page.wait_for_timeout(700)
    page.wait_for_selector("#jupyterlab-splash", state="detached")
    assert figure.bounding_box()["height"] == height > 300

    widget.get_by_text("in bins").wait_for()
    widget.locator(".hm image").first.wait_for()
    area = widget.locator(".nsewdrag").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + box["width"] * 0.5, middle)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.53, middle, steps=4)
    page.mouse.up()
    widget.get_by_text("in bins").wait_for(state="detached")
    widget.locator(".subplot.xy .point").nth(30).wait_for(state="attached")

    page.wait_for_timeout(500)  # or Plotly takes the drag and the click for a double click
    widget.locator(".subplot.x2y2 .point").first.hover(force=True)
    widget.locator(".hovertext").wait_for()
    widget.locator(".subplot.x2y2 .point").first.click(force=True)
    widget.locator(".ortview-details", has_text="/rnn/cell/MatMul").wait_for()
    widget.locator(".subplot.xy .point path[style*='stroke-width: 3px']").first.wait_for(
        state="attached"
    )
    area.dblclick(force=True)
    widget.get_by_text("in bins").wait_for()
    assert page.locator("[data-title*=Share], [aria-label*='Share chart']").count() == 0
    assert errors == []


@pytest.mark.slow
def test_the_example_runs_and_exports_with_a_picture(tmp_path):
    source = ROOT / "examples/mnist.ipynb"
    notebook = NotebookClient(
        nbformat.read(source, 4),
        resources={"metadata": {"path": tmp_path}},
        store_widget_state=False,
    ).execute()
    page, _ = HTMLExporter().from_notebook_node(notebook)
    assert "image/svg+xml" in page
    assert "Slowest ops" in str([cell.get("outputs") for cell in notebook.cells])
    assert source.stat().st_size < 20_000


@pytest.mark.slow
def test_progress_shows_in_a_notebook_and_leaves_nothing_behind():
    code = (
        "from ortview.core import progress\nprogress._QUIET_S = 0\n"
        f"import ortview\np = ortview.load({str(FP32)!r})"
    )
    client, shown = (
        NotebookClient(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])),
        [],
    )
    process = client.process_message
    client.process_message = lambda message, *rest: (
        shown.append(str(message["content"].get("data"))) or process(message, *rest)
    )
    outputs = client.execute().cells[0].outputs
    assert any("ortview: reading" in text for text in shown)
    assert [output["data"] for output in outputs] == [{"text/plain": ""}]
