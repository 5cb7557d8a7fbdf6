"""How often the verdict on two recordings is wrong, on a quiet and on a loaded machine.

python benchmarks/verdicts.py [PAIRS]
"""

import sys
from collections import Counter
from pathlib import Path

from huggingface_hub import hf_hub_download
from load import busy_loops

import ortview

sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))
import onnx_models

# Busy loops a core, for A and for B. Half of the pairs have load, on one side or on both.
LOADS = [(0, 0), (0, 3), (0, 0), (3, 0), (0, 0), (3, 3)]


def workloads():
    """A model with its sizes, and one that does about five times the work."""
    minilm = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    cnn = onnx_models.mnist_cnn()
    return [
        ((minilm, {"batch_size": 1}), (minilm, {"batch_size": 5})),
        ((cnn, {"batch": 16}), (cnn, {"batch": 80})),
        ((onnx_models.mlp(layers=6), {}), (onnx_models.mlp(layers=30), {})),
        ((onnx_models.loop(iterations=20), {}), (onnx_models.loop(iterations=110), {})),
        ((cnn, {"batch": 128}), (cnn, {"batch": 640})),
    ]


def record(workload, threads, loops):
    model, dims = workload
    with busy_loops(loops):
        return ortview.record(model, dims=dims, threads=threads)


def main(pairs):
    counts, cases = {"the same": Counter(), "five times the work": Counter()}, workloads()
    for number in range(pairs):
        (light, heavy), (a_loops, b_loops) = cases[number % len(cases)], LOADS[number % len(LOADS)]
        threads = 1 + number // len(LOADS) % 2
        a = record(light, threads, a_loops)
        for title, workload in zip(counts, (light, heavy), strict=True):
            found = ortview.compare(a, record(workload, threads, b_loops)).to_dict()
            counts[title][found["verdict"]] += 1
            print(
                f"{number:2} {title}, {threads} threads, load {a_loops}/{b_loops}: "
                f"{found['verdict']}, {found['ratio']:.2f}, judged {found['typical_ratio']:.2f}",
                flush=True,
            )
    for title, verdicts in counts.items():
        print(f"B is {title}: {dict(verdicts)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 30)
