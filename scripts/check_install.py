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
NATIVE = ROOT / ".envs/native"
UV = [sys.executable, "-m", "uv"]
USE = """
import asyncio, importlib.resources, importlib.util, ortview
from ortview.ui.terminal.app import Viewer

assert importlib.util.find_spec("onnxruntime") is None
assert (importlib.resources.files("ortview") / "py.typed").is_file()
assert "Hardmax" in ortview.load("p.json")._repr_mimebundle_()["text/html"]

async def open_it():
    async with Viewer(["p.json"]).run_test() as pilot:
        while pilot.app.is_loading:
            await pilot.pause(0.05)
        await pilot.press("3")
        assert "Hardmax" in pilot.app.export_screenshot()

asyncio.run(asyncio.wait_for(open_it(), 60))
"""


def check_run(ortview, folder):
    """The Python program runs in this interpreter, whose own ortview the install does not use."""
    (folder / "m.onnx").write_bytes(onnx_models.mnist_cnn())
    code = "import onnxruntime; onnxruntime.InferenceSession('m.onnx')"
    programs = {"python": [sys.executable, "-c", code]}
    if NATIVE.is_dir():
        headers, libraries = NATIVE / "include/onnxruntime/core/session", NATIVE / "lib"
        linking = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lonnxruntime", "-pthread"]
        source = ROOT / "tests/recording/program/native_program.cpp"
        subprocess.run(["g++", "-I", headers, source, "-o", folder / "app", *linking], check=True)
        programs["native"] = [folder / "app", "m.onnx", "3", "plain"]
    else:
        print("Skipping the native program: scripts/make_envs.sh .envs has not been run.")
    environment = os.environ | {"XDG_CACHE_HOME": str(folder), "ORT_DISABLE_TELEMETRY": "1"}
    for name, program in programs.items():
        command = [ortview, "run", "-o", f"of-{name}", "--", *program]
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        assert (folder / f"of-{name}/m.json").is_file()


def check_tool(source, folder):
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    subprocess.run([*UV, "tool", "install", "--quiet", source], env=os.environ | places, check=True)
    check_run(folder / "bin/ortview", folder)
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
    check_run(programs / "ortview", folder)
    print(f"The {kind} install works.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(sys.argv[1], sys.argv[2:], Path(scratch))
