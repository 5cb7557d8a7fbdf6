"""What differs on Windows. These run there, or under Wine through `test_under_wine.py`."""

import asyncio
import json
import os
import subprocess
import sys
import venv

import onnx_models
import pytest
from programs import profiled_runs, write_program
from support import FP32, INT8, process

import ortview
from ortview.core.processes import shell_command


@pytest.fixture
def folder(tmp_path):
    made = tmp_path / "my models é層"
    made.mkdir()
    return made


def ortview_in(folder, *arguments, status=0, **settings):
    result = process(*arguments, cwd=folder, stdin=subprocess.DEVNULL, **settings)
    assert result.status == status, result.err
    return result


def test_a_program_goes_through_run_summary_tune_and_report(folder):
    write_program(folder, "go(make(), 12)\nimport json; print(json.dumps(sys.argv[1:]))")
    arguments = ["*.py", "~", "%PATH%", 'a "b" c']
    program = ["--", sys.executable, "app.py", *arguments]
    result = ortview_in(folder, "run", "-o", "out", "--keep-inputs", *program)
    assert json.loads(result.out) == arguments
    assert "█" in result.err and "\\u2588" not in result.err
    assert "µs" in ortview_in(folder, "summary", "out/mnist.json").out
    options = "--try", "arena", "--budget", "40s", "--save", "tuned", "--format", "json"
    tuned = ortview_in(folder, "tune", "out", *options).json
    (candidate,) = (one for one in tuned["sessions"][0]["candidates"] if one["changes"])
    assert (candidate["changes"], bool(candidate["ratio"])) == (["arena"], True), candidate
    assert json.loads(ortview_in(folder, "run", "--apply", "tuned", *program).out) == arguments
    ortview_in(folder, "report", "out", "-o", "report.html")
    assert (folder / "report.html").stat().st_size > 1e6


def test_a_duration_keeps_the_nodes(folder):
    write_program(folder, "session = make()\nwhile True:\n    go(session)\n    time.sleep(0.05)")
    ortview_in(folder, "run", "-o", "out", "--duration", "6s", "--", sys.executable, "app.py")
    assert profiled_runs(ortview.load(folder / "out"))["mnist"][1] > 0


def test_run_starts_the_python_that_is_first_on_the_path(folder):
    venv.create(folder / "env")
    path = f"{folder / 'env/Scripts'}{os.pathsep}{os.environ['PATH']}"
    code = "import sys; print(sys.prefix != sys.base_prefix)"
    result = ortview_in(folder, "run", "--", "python", "-c", code, environment={"PATH": path})
    assert result.out.strip() == "True"


def test_record_compare_export_and_the_cache(folder):
    (folder / "mødel 1.onnx").write_bytes(onnx_models.mlp(1))
    ortview_in(folder, "record", "mødel 1.onnx", "-o", "prøfile 1.json")
    first, second = (ortview_in(folder, "summary", FP32).out for _ in range(2))
    assert first == second
    assert "faster" in ortview_in(folder, "compare", FP32, INT8).out
    ortview_in(folder, "export", "prøfile 1.json", "-o", "nodes.csv", "--table", "nodes")
    with (folder / "nodes.csv").open():
        refused = ortview_in(folder, "export", "prøfile 1.json", "-o", "nodes.csv", status=2)
    assert "Cannot write nodes.csv" in refused.err
    assert not list(folder.glob(".*"))


def test_a_printed_command_can_be_pasted_into_cmd(folder):
    words = ["my model.onnx", "int8,threads", "a&b", "--dim", "n=8"]
    (folder / "echo.py").write_text("import sys, json; print(json.dumps(sys.argv[1:]))")
    command = shell_command([sys.executable, "echo.py", *words])
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True}
    done = subprocess.run(command, shell=True, cwd=folder, check=True, **streams)
    assert json.loads(done.stdout) == words


def test_a_reader_that_stops_early_is_no_error():
    command = [sys.executable, "-m", "ortview", "export", str(FP32), "-o", "-"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **streams) as exporting:
        exporting.stdout.read(10)
        exporting.stdout.close()
        assert exporting.wait() == 0


def test_the_terminals_first_screen():
    from driving import drive

    asyncio.set_event_loop_policy(asyncio.WindowsSelectorEventLoopPolicy())
    assert "encoder/layer ×6" in drive([FP32], [])[0]
