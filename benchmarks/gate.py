"""How often `compare --fail-above 5%` fails a copy of MiniLM, and MiniLM with 15% more work, under
twice as many busy loops as cores. python benchmarks/gate.py MINILM.onnx [COPIES [SLOWER]]"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ortview.core.processes import usable_cores

WIDTH, TOKENS, LAYERS = 384, 128, 6
# A layer has four projections, two products in its attention, and a feed-forward of eight more.
FLOPS = LAYERS * 2 * TOKENS * WIDTH * (12 * WIDTH + 2 * TOKENS)


def with_more_work(source, target, share):
    """The output goes through products with the identity, which take that share more arithmetic."""
    model = onnx.load(source)
    output = model.graph.output[0].name
    last = next(node for node in model.graph.node if output in node.output)
    last.output[0] = "extra_0"
    count = round(share * FLOPS / (2 * TOKENS * WIDTH * WIDTH))
    for n in range(count):
        identity = numpy_helper.from_array(np.eye(WIDTH, dtype=np.float32), f"identity_{n}")
        result = output if n == count - 1 else f"extra_{n + 1}"
        model.graph.initializer.append(identity)
        model.graph.node.append(helper.make_node("MatMul", [f"extra_{n}", identity.name], [result]))
    onnx.save(model, target)


def count_failures(a, b, repeats):
    failures, longest_s = 0, 0
    for _ in range(repeats):
        began_s = time.monotonic()
        command = [sys.executable, "-m", "ortview", "compare", a, b, "--fail-above", "5%"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode < 2, done.stderr
        failures += done.returncode
        longest_s = max(longest_s, time.monotonic() - began_s)
        print(f"  {done.stdout.splitlines()[0]}", flush=True)
    print(f"{b.name}: failed {failures} of {repeats}; the longest took {longest_s:.0f} s")


def main(model, copies=20, slower=10):
    with tempfile.TemporaryDirectory() as folder:
        copy, heavier = Path(folder, "copy.onnx"), Path(folder, "heavier.onnx")
        shutil.copyfile(model, copy)
        with_more_work(model, heavier, 0.15)
        spin = [sys.executable, "-c", "while True: pass"]
        loops = [subprocess.Popen(spin) for _ in range(2 * usable_cores())]
        try:
            count_failures(model, heavier, int(slower))
            count_failures(model, copy, int(copies))
        finally:
            for loop in loops:
                loop.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
