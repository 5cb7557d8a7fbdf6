"""Time each command and Python entry point as a whole process, on small and large inputs.

python benchmarks/commands.py FOLDER [WORD...]    with words, only the rows that have one
"""

import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import profiles

sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))
import onnx_models

REPEATS = 3
MANY_SESSIONS = """
import numpy as np, onnxruntime as ort
for _ in range(200):
    session = ort.InferenceSession("mlp.onnx")
    for _ in range(8):
        session.run(None, {"x": np.ones((128, 256), np.float32)})
"""
PYTHON = {
    "import polars, numpy": "import polars, numpy",
    "load().nodes()": "import sys, ortview; ortview.load(sys.argv[1]).nodes()",
    "display": "import sys, ortview; ortview.load(sys.argv[1])._repr_mimebundle_()",
    "explore()": "import sys, ortview; ortview.load(sys.argv[1]).explore()",
    "watch()": "import ortview\nwith ortview.watch(): pass",
}


def many_sessions(folder):
    (folder / "mlp.onnx").write_bytes(onnx_models.mlp())
    if not (folder / "sessions").exists():
        command = ["run", "-o", "sessions", "--", sys.executable, "-c", MANY_SESSIONS]
        subprocess.run([sys.executable, "-m", "ortview", *command], cwd=folder, capture_output=True)
    return folder / "sessions"


def distinct_nodes(folder, count=100_000):
    """Write two runs of very many nodes. ORT would take too long to load such a model."""
    if (folder / "distinct.json").exists():
        return folder / "distinct.json"
    lead = (
        '{"cat" : "%s","pid" :1,"tid" :1,"dur" :%d,"ts" :%d,"ph" : "X","name" :"%s","args" : {%s}}'
    )
    more = '"op_name" : "Tanh","provider" : "CPUExecutionProvider","node_index" : "%d"'
    lines = []
    for start_us in (0, 20 * count):
        for n in range(count):
            name = f"/layer.{n // 100}/block{n // 10 % 10}/Tanh_{n % 10}_kernel_time"
            lines.append(lead % ("Node", 5 + n % 4, start_us + 10 * n + 1, name, more % n))
        lines.append(lead % ("Session", 10 * count + 5, start_us, "model_run", ""))
    (folder / "distinct.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
    return folder / "distinct.json"


def too_large(folder):
    """Write about 26 million short events."""
    if not (target := folder / "too-large.json").exists():
        events = distinct_nodes(folder).read_bytes()[2:-3] + b",\n"
        with target.open("wb") as file:
            file.writelines([b"[\n", *[events] * 130])
    return target


def rows(folder):
    small, large = profiles.deep(folder, False), profiles.minilm(folder, "million-events")
    one_mb = profiles.minilm(folder, "1mb")
    sessions, distinct, model = many_sessions(folder), distinct_nodes(folder), folder / "mlp.onnx"
    yield "import polars, numpy", ["-c", PYTHON["import polars, numpy"]]
    inputs = {"1 MB": one_mb, "3,000 nodes": small, "a million events": large}
    for size, path in (inputs | {"200 sessions": sessions}).items():
        yield f"summary, {size}", ["summary", path]
        yield f"check, {size}", ["check", path, "--max-latency", "100s"]
        yield f"report, {size}", ["report", path, "-o", "out.html"]
        yield f"compare, {size}", ["compare", path, path]
        yield f"Parquet export, {size}", ["export", path, "-o", "out.parquet"]
        yield f"Perfetto export, {size}", ["export", path, "-o", "out.perfetto.json"]
        for name in ("load().nodes()", "display", "explore()") if size in inputs else ():
            yield f"{name}, {size}", ["-c", PYTHON[name], path]
    yield "compare, 100,000 nodes", ["compare", distinct, distinct]
    yield "refusing 26 million events", ["summary", too_large(folder)]
    yield "record", ["record", model, "-o", "out.json"]
    yield "doctor", ["doctor"]
    yield "run", ["run", "-o", "out", "--", sys.executable, "-c", "import onnxruntime"]
    yield "watch()", ["-c", PYTHON["watch()"]]


def measure(arguments, folder):
    """Give the wall time and the CPU time in seconds, and the peak memory in MB.

    A child's peak starts at that of this process.
    """
    command = [sys.executable, *([] if arguments[0] == "-c" else ["-m", "ortview"]), *arguments]
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, **quiet).pid, 0)
    wall_s, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if status and "too-large" not in str(arguments):
        raise SystemExit(f"{arguments} failed")
    return wall_s, sum(after[:2]) - sum(before[:2]), usage.ru_maxrss / 1000


if __name__ == "__main__":
    where = Path(sys.argv[1]).absolute()
    where.mkdir(exist_ok=True)
    for title, words in rows(where):
        if not sys.argv[2:] or any(word in title for word in sys.argv[2:]):
            rounds = [measure(words, where) for _ in range(REPEATS)]
            wall, cpu, peak = map(statistics.median, zip(*rounds, strict=True))
            print(f"| {title} | {wall:.2f} s | {cpu:.2f} s of CPU | {peak:,.0f} MB |", flush=True)
