"""Install ortview as users will, outside the checkout and with no ONNX Runtime, and use it.

python scripts/check_install.py wheel|sdist|git|tool [UV_INSTALL_OPTIONS...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx_models

ROOT = Path(__file__).resolve().parent.parent
UV = [sys.executable, "-m", "uv"]
USE = """
import asyncio, importlib.resources, importlib.util, ortview
from ortview.tui.app import Viewer
from ortview.tui.request import Request

assert importlib.util.find_spec("onnxruntime") is None
assert (importlib.resources.files("ortview") / "py.typed").is_file()
assert "Hardmax" in ortview.load("p.json")._repr_mimebundle_()["image/svg+xml"]

async def open_it():
    async with Viewer(Request(["p.json"])).run_test() as pilot:
        while not pilot.app.screen.query("Waterfall"):
            await pilot.pause(0.05)
        await pilot.press("3")
        assert "Hardmax" in pilot.app.export_screenshot()

asyncio.run(asyncio.wait_for(open_it(), 60))
"""


def check_tool(source, folder):
    """The program runs in this interpreter, whose own ortview the tool does not use."""
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    subprocess.run([*UV, "tool", "install", "--quiet", source], env=os.environ | places, check=True)
    (folder / "m.onnx").write_bytes(onnx_models.mlp(layers=1, width=8, rows=1))
    program = "import onnxruntime; onnxruntime.InferenceSession('m.onnx')"
    command = [folder / "bin/ortview", "run", "-o", "out", "--", sys.executable, "-c", program]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    assert (folder / "out/m.json").is_file()
    print("The tool install works.")


def check(kind, options, folder):
    def run(*command):
        return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout

    source = f"git+{ROOT.as_uri()}"
    if kind in ("wheel", "sdist"):
        run(*UV, "build", "--quiet", f"--{kind}", "--out-dir", folder, ROOT)
        source = next(folder.glob("ortview-*"))
    if kind == "tool":
        check_tool(source, folder)
        return
    run(*UV, "venv", "--quiet", "--python", sys.executable, "env")
    run(*UV, "pip", "install", "--quiet", "--python", "env", *options, source)
    programs = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    shutil.copy(ROOT / "sample_profiles/webgpu_fallback.json", folder / "p.json")
    assert run(programs / "python", "-m", "ortview", "--version").startswith(b"ortview ")
    assert b"fell back to the CPU" in run(programs / "ortview", "p.json")
    run(programs / "ortview", "report", "p.json", "-o", "report.html")
    report = (folder / "report.html").read_bytes()
    assert b"Hardmax" in report and b"module_timeline" in report and b".ov-timeline" in report
    run(programs / "python", "-c", USE)
    print(f"The {kind} install works.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(sys.argv[1], sys.argv[2:], Path(scratch))
