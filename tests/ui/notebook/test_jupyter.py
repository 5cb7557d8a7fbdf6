"""In a real JupyterLab, in headless Chromium, and through nbconvert."""

import base64
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

import nbformat
import pytest
from browsers import ChromiumTab
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from support import FALLBACK, FP32, INT8, ROOT, as_bytes, events_of, node

DRAWN = ".ov canvas[data-window]"
STILL = "[class^=ortview-still] svg"
KERNEL = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"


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
        with suppress(subprocess.TimeoutExpired):  # now and then it ignores that
            server.wait(10)
        server.kill()
        server.wait()


def notebook_of(*cells):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    return nbformat.v4.new_notebook(
        cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel
    )


def command(tab, name, **arguments):
    tab.run(
        "return jupyterapp.commands.execute(name, options).then(() => 0)",
        name=name,
        options=arguments,
    )


def wait_for_kernel(tab):
    tab.page.wait_for_function(f"window.{KERNEL.replace('.', '?.')}?.status == 'idle'")


def ran(browser, lab, folder, *cells):
    nbformat.write(notebook_of(*cells), folder / "n.ipynb")
    tab = ChromiumTab(browser)
    tab.open(lab)
    wait_for_kernel(tab)
    tab.errors.clear()
    command(tab, "notebook:run-all-cells")
    return tab


def in_kernel(tab, code, expression="None"):
    reply = tab.run(
        f"""return {KERNEL}.requestExecute({{code, user_expressions: {{value: expression}}}})
            .done.then((reply) => reply.content)""",
        code=code,
        expression=expression,
    )
    return reply["user_expressions"]["value"]["data"]["text/plain"]


def test_the_overview_and_the_widget_survive_what_users_do(browser, lab, tmp_path):
    body = [node("/rnn/cell/MatMul", 60), node("/rnn/cell/Tanh", 15, "Tanh")]
    run = [node("/rnn/Loop", 120_000, "Loop", inside=[body] * 1500)]
    (tmp_path / "p.json").write_bytes(as_bytes(events_of([run] * 3)))
    cells = ("import ortview\np = ortview.load('p.json')\np", "w = p.explore()\nw")
    tab = ran(browser, lab, tmp_path, *cells)
    page = tab.page
    page.locator(".annotation", has_text="Slowest ops").wait_for()
    figure = page.locator(".jp-CodeCell .js-plotly-plot").first
    height = figure.bounding_box()["height"]
    tab.window_us()
    assert not tab.texts(STILL)

    page.set_viewport_size({"width": 1100, "height": 1800})
    for name, arguments in (
        ("launcher:create", {}),
        ("docmanager:open", {"path": "n.ipynb"}),
        ("application:toggle-left-area", {}),
        ("apputils:change-theme", {"theme": "JupyterLab Dark"}),
    ):
        command(tab, name, **arguments)
        page.wait_for_timeout(700)
    page.wait_for_selector("#jupyterlab-splash", state="detached")
    assert figure.bounding_box()["height"] == height > 150
    tab.until(lambda: tab.texts(".ov-dark"))

    tab.click(".ov-tabs button", "Slowest")
    tab.click(".ov-body .ov-row", "/rnn/cell/Tanh")
    tab.until(lambda: in_kernel(tab, "", "w.node") == "'/rnn/cell/Tanh'")
    tab.type("add")  # JupyterLab's own keys would add, delete, cut and convert cells
    page.locator(DRAWN).focus()
    tab.type("xm")
    assert page.locator(".jp-CodeCell").count() == len(cells)
    in_kernel(tab, "w.run = 0")
    tab.until(lambda: tab.window_us()[0] == 110)
    tab.click(".ov-options label")
    tab.until_text(".ov-covers", "Covers run 0")
    tab.click(".ov-tabs button", "Runs")
    page.locator(".ov-chart circle").first.wait_for()
    tab.until(lambda: "Runs" in in_kernel(tab, "", "w._view"))
    window = tab.window_us()
    assert tab.errors == []

    command(tab, "docmanager:save")
    page.reload()
    tab.until_text(".ov-details", "/rnn/cell/Tanh")
    assert tab.window_us() == window
    page.locator(".ov-chart circle").first.wait_for()

    command(tab, "kernelmenu:shutdown")
    page.reload()
    page.locator(STILL).wait_for()


def test_twenty_widgets_in_a_row_all_draw_on_a_loaded_machine(browser, lab, tmp_path):
    loops = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    code = f"""import ortview
shown = [ortview.load({str(FALLBACK)!r})] * 19 + [ortview.compare({str(FP32)!r}, {str(INT8)!r})]
for one in shown:
    display(one.explore())"""
    try:
        tab = ran(browser, lab, tmp_path, code)
        for number in range(20):
            tab.page.locator(".ov").nth(number).scroll_into_view_if_needed()
            tab.page.locator(DRAWN).nth(number).wait_for()
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()
    painted = f"""return [...document.querySelectorAll("{DRAWN}")].map((canvas) => canvas
        .getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
        .filter((value, n) => n % 4 == 3 && value).length)"""
    assert min(tab.run(painted)) > 20_000
    assert tab.errors == []


def test_a_kernel_sends_the_runs_that_the_widget_does_not_carry(browser, lab, tmp_path):
    runs = [[node(f"in run {run}", 100)] for run in range(8)]
    (tmp_path / "p.json").write_bytes(as_bytes(events_of(runs)))
    code = """import ortview.ui.browser.page as page
page._SIZES = [page.PageSize(2, None, 0)]
import ortview
w = ortview.load('p.json').explore()
w.run = 6
w"""
    tab = ran(browser, lab, tmp_path, code)
    tab.click(".ov-tabs button", "Slowest")
    tab.until(lambda: not tab.texts(".ov-omissions"))
    left, top, width, height = tab.box(DRAWN)
    tab.drag((left + width / 2, top + height - 15))
    tab.until_text(".ov-details", "in run 6")


@pytest.mark.parametrize("with_state", [False, True])
def test_an_export_shows_a_picture_offline(browser, tmp_path, with_state):
    notebook = notebook_of(f"import ortview\nortview.load({str(FALLBACK)!r}).explore()")
    NotebookClient(notebook, store_widget_state=with_state).execute()
    page = browser.new_page()
    page.route("**/*", lambda route: route.abort())
    page.set_content(HTMLExporter().from_notebook_node(notebook)[0])
    assert page.locator(STILL).bounding_box()["height"] > 200


@pytest.mark.slow
def test_an_export_keeps_a_plotted_figure():
    notebook = notebook_of(f"import ortview\nortview.load({str(FALLBACK)!r}).plot.slowest()")
    page, _ = HTMLExporter().from_notebook_node(NotebookClient(notebook).execute())
    (picture,) = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    assert "Slowest ops" in base64.b64decode(picture).decode()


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
    assert list(tmp_path.iterdir()) == []
    assert source.stat().st_size < 20_000


@pytest.mark.slow
def test_progress_shows_in_a_notebook_and_leaves_nothing_behind():
    code = (
        "from ortview.core import streams\nstreams._QUIET_S = 0\n"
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
