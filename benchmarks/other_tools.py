"""Time a program as it is, with ortview's tuning, and with its models from onnxslim and Olive.

    python benchmarks/other_tools.py TUNED PYTHON SCRIPT MODEL...

TUNED is what `ortview tune --save` wrote. PYTHON runs the script, and has onnxslim and Olive.
Their models are kept in folders beside TUNED.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROUNDS = 5
ONNXSLIM = "import sys, onnxslim; onnxslim.slim(sys.argv[1], sys.argv[2])"
OLIVE = """
import sys, shutil, tempfile
from olive.model import ONNXModelHandler
from olive.passes.olive_pass import create_pass_from_dict
from olive.passes.onnx.peephole_optimizer import OnnxPeepholeOptimizer
from olive.passes.onnx.transformer_optimization import OrtTransformersOptimization
model = ONNXModelHandler(sys.argv[1])
fusions = {"model_type": "bert", "opt_level": 0}
passes = {OnnxPeepholeOptimizer: {}, OrtTransformersOptimization: fusions}
with tempfile.TemporaryDirectory() as folder:
    for kind, config in passes.items():
        step = create_pass_from_dict(kind, config, disable_search=True)
        model = step.run(model, f"{folder}/{kind.__name__}")
    shutil.copy(model.model_path, sys.argv[2])
"""
# It runs a script whose sessions load other files.
SWAPPING = """
import json, os, runpy, sys, onnxruntime
swaps, create = json.loads(sys.argv[1]), onnxruntime.InferenceSession.__init__
def swapped(session, path, *args, **kwargs):
    create(session, swaps.get(os.path.realpath(path), path), *args, **kwargs)
onnxruntime.InferenceSession.__init__ = swapped
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def optimised(python, tool, models, folder):
    """Map each model to the tool's version of it, if the tool can make one."""
    folder.mkdir(exist_ok=True)
    swaps = {}
    for model in models:
        if not (target := folder / Path(model).name).exists():
            subprocess.run([python, "-c", tool, model, target], capture_output=True)
        if target.exists():
            swaps[os.path.realpath(model)] = str(target.absolute())
        else:
            print(f"{folder.name} failed on {Path(model).name}")
    return swaps


def seconds(command):
    began = time.perf_counter()
    failed = subprocess.run(command, capture_output=True).returncode
    return float("nan") if failed else time.perf_counter() - began


def main(tuned, python, script, *models):
    os.environ["OLIVE_DISABLE_TELEMETRY"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    swaps = {"baseline": {}}
    for name, tool in (("onnxslim", ONNXSLIM), ("Olive", OLIVE)):
        swaps[name] = optimised(python, tool, models, Path(tuned).with_name(name))
    forms = {name: [python, "-c", SWAPPING, json.dumps(swaps[name]), script] for name in swaps}
    applying = [sys.executable, "-m", "ortview", "run", "--apply", tuned, "--"]
    forms["ortview"] = [*applying, *forms["baseline"]]
    rounds = [
        {name: seconds(forms[name]) for name in random.sample(list(forms), len(forms))}
        for _ in range(ROUNDS)
    ]
    print(f"baseline {statistics.median(one['baseline'] for one in rounds):.1f} s")
    for name in ("ortview", "onnxslim", "Olive"):
        gains = sorted(one["baseline"] / one[name] for one in rounds)
        print(f"{name} {statistics.median(gains):.2f}× ({gains[0]:.2f} to {gains[-1]:.2f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
