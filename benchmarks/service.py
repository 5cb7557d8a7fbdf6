"""What `ortview run` costs a program, and whether a long recording stays bounded.

python benchmarks/service.py overhead FOLDER [COMMAND...]   with a command, also that program
python benchmarks/service.py soak FOLDER [MINUTES]
"""

import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
from interactive import Terminal

sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))
import onnx_models

# It prints the mean time of a call, in microseconds.
PROGRAM = """
import sys, time, numpy as np, onnxruntime as ort
options = ort.SessionOptions(); options.intra_op_num_threads = 1
session = ort.InferenceSession(sys.argv[1], options)
(value,) = session.get_inputs()
feeds, calls = {value.name: np.ones(value.shape, np.float32)}, 0
began, pause_s = time.perf_counter(), float(sys.argv[3])
while time.perf_counter() - began < float(sys.argv[2]):
    for _ in range(100):
        session.run(None, feeds)
    calls += 100
    time.sleep(pause_s)
print((time.perf_counter() - began) / calls * 1e6)
"""
RUN = [sys.executable, "-m", "ortview", "run"]


def small_program(folder, seconds, pause_s=0):
    (folder / "small.onnx").write_bytes(onnx_models.mlp(6, 64, 12))
    return [sys.executable, "-c", PROGRAM, folder / "small.onnx", str(seconds), str(pause_s)]


def side_by_side(folder, command):
    """Run both forms at once, so that the machine affects them alike. Each prints its time."""
    forms = [command, [*RUN, "-o", folder / "overhead", "--", *command]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    running = [subprocess.Popen(form, **pipes) for form in forms]
    return [float(process.communicate()[0].split()[-1]) for process in running]


def overhead(folder, *command):
    alone_us, watched_us = side_by_side(folder, small_program(folder, 60))
    print(f"a call takes {alone_us:.1f} µs alone, and {watched_us:.1f} µs when it is watched")
    if command:
        ratios = [b / a for a, b in (side_by_side(folder, command) for _ in range(3))]
        each = ", ".join(f"{ratio - 1:+.1%}" for ratio in ratios)
        print(f"the program takes {statistics.median(ratios) - 1:+.1%} longer ({each})")


def soak(folder, minutes=20):
    out, command = folder / "soak", small_program(folder, 60 * float(minutes), 0.008)
    recorder = psutil.Popen([*RUN, "-o", out, "--", *command])
    time.sleep(10)
    terminal = Terminal("-m", "ortview", out)
    terminal.seconds_until("live")
    threading.Thread(target=terminal.drain, daemon=True).start()
    viewer = psutil.Process(terminal.process.pid)
    program = next(child for child in recorder.children() if PROGRAM in child.cmdline())
    processes = {"program": program, "recorder": recorder, "live view": viewer}
    while recorder.poll() is None:
        cpu_s, began = {n: sum(p.cpu_times()[:2]) for n, p in processes.items()}, time.monotonic()
        time.sleep(60)
        if not program.is_running():
            break
        used = [
            f"{name} {process.memory_info().rss / 1e6:.0f} MB, "
            f"{(sum(process.cpu_times()[:2]) - cpu_s[name]) / (time.monotonic() - began):.1%} CPU"
            for name, process in processes.items()
        ]
        size_mb = sum(path.stat().st_size for path in out.iterdir()) / 1e6
        print(f"folder {size_mb:.0f} MB; {'; '.join(used)}", flush=True)
    recorder.wait()
    terminal.close()


if __name__ == "__main__":
    where = Path(sys.argv[2])
    where.mkdir(exist_ok=True)
    {"overhead": overhead, "soak": soak}[sys.argv[1]](where, *sys.argv[3:])
