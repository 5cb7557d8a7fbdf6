"""Record the real profiles that the benchmarks read. Each is recorded once and kept."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime as ort
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper

MINILM_RUNS = {"1mb": 5, "2mb": 9, "100k-events": 540, "million-events": 5410}


def _record(model, feeds, threads, target):
    options = ort.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(target.with_suffix(""))
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # More threads than cores would otherwise spin, and recording would take an hour.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    for feed in feeds:
        session.run(None, feed)
    shutil.move(session.end_profiling(), target)


def _serialise(nodes, inputs, outputs):
    graph = helper.make_graph(nodes, "benchmark", inputs, outputs)
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def _vector(name, dtype=TensorProto.FLOAT, shape=("n",)):
    return helper.make_tensor_value_info(name, dtype, shape)


def _chain(length, suffix=""):
    nodes = [
        helper.make_node(
            "Tanh", [f"t{i}"], [f"t{i + 1}"], f"/layer.{i // 10}/Tanh_{i % 10}{suffix}"
        )
        for i in range(length)
    ]
    return _serialise(nodes, [_vector("t0")], [_vector(f"t{length}")])


def _loop():
    steps = [helper.make_node("Tanh", [f"v{i}"], [f"v{i + 1}"], f"step{i}") for i in range(50)]
    going, count = _vector("go", TensorProto.BOOL, ()), _vector("i", TensorProto.INT64, ())
    body = helper.make_graph(steps, "body", [count, going, _vector("v0")], [going, _vector("v50")])
    loop = helper.make_node("Loop", ["count", "", "t0"], ["out"], "loop", body=body)
    inputs = [_vector("count", TensorProto.INT64, ()), _vector("t0")]
    return _serialise([loop], inputs, [_vector("out")])


def minilm(folder: Path, size: str) -> Path:
    """MiniLM in fp32 on 16 tokens with 8 threads; the largest reaches ORT's event limit."""
    target = folder / f"minilm-{size}.json"
    if not target.exists():
        ids = np.ones((1, 16), np.int64)
        feed = {"input_ids": ids, "attention_mask": ids, "token_type_ids": ids * 0}
        model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        _record(model, [feed] * MINILM_RUNS[size], 8, target)
    return target


def piper(folder: Path, runs: int = 395, name: str = "piper-million-events") -> Path:
    """A voice of 2,545 nodes with 2 threads: an ordinary file. 395 runs reach ORT's limit."""
    target = folder / f"{name}.json"
    if not target.exists():
        voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        feed = {
            "input": np.arange(10, 22)[None],
            "input_lengths": np.array([12]),
            "scales": np.array([0.667, 1, 0.8], np.float32),
        }
        _record(hf_hub_download("rhasspy/piper-voices", voice), [feed] * runs, 2, target)
    return target


def deep(folder: Path, is_renamed: bool) -> Path:
    """3,000 nodes. Renamed, no name matches, which is the matcher's slowest case."""
    target = folder / f"deep-{'renamed' if is_renamed else 'plain'}.json"
    if not target.exists():
        _record(
            _chain(3_000, "_other" if is_renamed else ""),
            [{"t0": np.ones(4, np.float32)}] * 10,
            1,
            target,
        )
    return target


def awkward(folder: Path, kind: str, tenths: int) -> Path:
    """A profile of an awkward build, at `tenths` of its full size."""
    target = folder / f"{kind}-{tenths}.json"
    if target.exists():
        return target
    ones = np.ones(4, np.float32)
    if kind == "tiny-runs":
        _record(_chain(3), [{"t0": ones}] * 10_000 * tenths, 1, target)
    elif kind == "one-long-run":
        _record(_loop(), [{"t0": ones, "count": np.array(1_950 * tenths)}], 1, target)
    elif kind == "new-shapes":
        feeds = ({"t0": np.ones(n + 1, np.float32)} for n in range(1_000 * tenths))
        _record(_chain(50), feeds, 1, target)
    else:
        _record(_chain(50), [{"t0": np.ones(200_000, np.float32)}] * 200 * tenths, 80, target)
    return target


AWKWARD_KINDS = ("tiny-runs", "one-long-run", "new-shapes", "80-workers")
