"""Experiments on real sessions. A time is tested only where one side does 30 times the work."""

import os
import signal
import sys

import numpy as np
import onnx_models
import onnxruntime
import psutil
import pytest
from support import chain, cli, run_program

import ortview
from ortview.recording.model.session_process import RunBlock, SessionProcess, TimeLimit, Workload
from ortview.tuning.timing.sweep import Size, best_size

pytestmark = pytest.mark.slow
QUICKLY = ("--budget", "1s", "--threads", "1")


def saved(folder, **models):
    for name, model in models.items():
        (folder / f"{name}.onnx").write_bytes(model)


def test_two_models_are_timed_checked_and_profiled(here):
    saved(here, a=onnx_models.mlp(1), b=onnx_models.mlp(30))
    gates = "--fail-above", "5%", "--max-error", "1%", "--fail-unclear"
    done = cli("compare", "a.onnx", "b.onnx", *QUICKLY, *gates, "--format", "json", "-o", "r.html")
    found = done.json
    assert (done.status, found["paired"]["processes"]) == (1, 3)
    assert (found["ratio"] > 5, found["outputs"][0]["inputs"]) == (True, 8)
    assert found["outputs"][0]["max_error"] > 0.01
    assert "B would break its callers" in done.err
    assert found["rows"]
    page = (here / "r.html").read_text()
    assert "timed interleaved" in page
    assert "Failed the checks." in page


def test_a_quicker_model_with_other_outputs_is_not_just_called_faster(here):
    saved(here, a=onnx_models.mlp(30), b=onnx_models.mlp(1))
    comparison = ortview.compare("a.onnx", "b.onnx", budget_s=8, threads=1)
    assert comparison.to_dict()["verdict"] == "faster"
    assert repr(comparison).startswith("The inputs or outputs have changed")
    assert "The outputs differ" in repr(comparison)


def classifier(temperature):
    b = onnx_models.Builder()
    x = b.add("Mul", "scale", b.input("x", [1, 3]), b.constant(np.float32(temperature)))
    scores = b.add("Softmax", "scores", x)
    label = b.add("ArgMax", "label", scores, axis=1)
    mapped = b.add("ZipMap", "map", scores, domain="ai.onnx.ml", classlabels_int64s=[0, 1, 2])
    return b.model(label, mapped)


def test_the_probabilities_behind_a_zipmap_are_compared(here):
    saved(here, a=classifier(1), b=classifier(3))
    done = cli("compare", "a.onnx", "b.onnx", *QUICKLY, "--max-error", "1%", "--format", "json")
    label, probabilities = done.json["outputs"]
    assert (done.status, label["max_error"], probabilities["max_error"] > 0.1) == (1, 0, True)


def test_the_users_own_error_metric_decides(here):
    saved(here, a=classifier(1), b=classifier(3))
    (here / "metric.py").write_text(
        "def labels(a, b, inputs):\n"
        "    return float((a['label_output_0'] != b['label_output_0']).any())"
    )
    gate = "--max-error", "0", "--error-metric", "metric.py:labels"
    assert cli("compare", "a.onnx", "b.onnx", *QUICKLY, *gate).status == 0


def test_b_runs_in_an_environment_that_has_only_ort(here, envs):
    saved(here, a=onnx_models.mlp(1))
    python = envs / "openvino/bin/python"
    c = ortview.compare("a.onnx", b_python=python, b_threads=1, budget_s=1)
    assert "a.onnx, ORT 1.24.1, 1 thread" in repr(c)
    assert c.outputs()["max_error"][0] < 1e-4
    done = cli("compare", "a.onnx", "--b-python", envs / "bare/bin/python")
    assert (done.status, "B: " in done.err, "onnxruntime" in done.err) == (2, True, True)


def test_a_random_model_is_said_to_be_and_still_compared(here):
    b = onnx_models.Builder()
    x = b.input("x", [64])
    saved(here, a=b.model(b.add("Add", "add", x, b.add("RandomNormalLike", "noise", x))))
    done = cli("compare", "a.onnx", "a.onnx", *QUICKLY, "--max-error", "0")
    assert done.status == 0
    assert "outputs are identical on 8 synthetic input sets" in done.out
    assert "nondeterministic" in done.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare a.onnx", "Name a second model"),
        ("compare a.onnx p.json", "not one of each"),
        ("compare p.json p.json --threads 2", "--threads is for models"),
        ("compare a.onnx --b-provider cuda", "B: CUDA is not in this build"),
        ("compare a.onnx --b-python ./absent", "Cannot run"),
        ("tune a.onnx --try int9", "no 'int9' to try"),
        ("tune a.onnx --try all --save a.onnx", "it is an input"),
        ("tune a.onnx --try all --save b.onnx", "not a model that ortview saved"),
        ("tune a.onnx --sweep batch=1,2", "no symbolic size called 'batch'"),
        ("record a.onnx -o x.json --generate 4", "needs a decoder with a cache"),
    ],
)
def test_mistakes_get_a_sentence(here, arguments, message):
    saved(here, a=onnx_models.mlp(1), b=onnx_models.mlp(2))
    done = cli(*arguments.split())
    assert (done.status, message in done.err) == (2, True), done.err


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_a_side_that_dies_or_hangs_is_reported():
    workload = Workload(chain(["t"]), input_sets=[{"x": np.ones(4, np.float32)}])
    with SessionProcess(workload, TimeLimit()) as process:
        process.load()
        os.kill(process.worker.pid, signal.SIGKILL)
        with pytest.raises(ortview.OrtviewError, match="may have run out of memory"):
            process.block()
    with SessionProcess(workload, TimeLimit()) as process:
        process.load()
        process.limit = TimeLimit(0.2)
        with pytest.raises(ortview.OrtviewError, match="did not finish within"):
            process.block(least_s=600)


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_a_paused_side_ends_when_ortview_is_killed(here):
    saved(here, a=chain(["t"]))
    code = """import os, pathlib, time, psutil
from ortview.recording.model.session_process import SessionProcess, TimeLimit, Workload
process = SessionProcess(Workload(pathlib.Path("a.onnx")), TimeLimit())
process.load()
while psutil.Process(process.worker.pid).status() != "stopped":
    time.sleep(0.01)
print(process.worker.pid, flush=True)
os._exit(0)"""
    pid = int(run_program(sys.executable, "-c", code).out)
    for _ in range(600):
        try:
            if psutil.Process(pid).status() == "zombie":
                return
            psutil.Process(pid).wait(0.1)
        except psutil.NoSuchProcess:
            return
        except psutil.TimeoutExpired:
            continue
    pytest.fail("It is still there")


def test_tune_saves_a_model_that_its_code_runs(here):
    b = onnx_models.Builder()
    x = b.input("x", [256, 256])
    weight = b.weight(256, 256)
    b.input(weight, [256, 256])
    for n in range(30):  # all of which ORT folds, once the weight is a constant
        weight = b.add("Tanh", f"t{n}", b.add("MatMul", f"m{n}", weight, weight))
    saved(here, a=b.model(b.add("Add", "add", x, weight)))
    before = (here / "a.onnx").read_bytes()
    tried = "--try", "constant-weights", "fp16", "--budget", "20s", "--threads", "1"
    found = cli("tune", "a.onnx", *tried, "--save", "best.onnx", "--format", "json").json
    found["candidates"].sort(key=lambda one: one["ratio"] or 2)
    assert [(one["changes"], one["status"]) for one in found["candidates"]] == [
        (["constant-weights"], "ok"),
        ([], "ok"),
        (["fp16"], "skipped"),
    ]
    assert found["candidates"][0]["ratio"] < 0.3
    names = {}
    exec(found["code"], names)
    assert isinstance(names["session"], onnxruntime.InferenceSession)
    assert (not names["session"].get_overridable_initializers()) == bool(found["best"]["changes"])
    assert (here / "a.onnx").read_bytes() == before


def test_a_sweep_goes_on_past_a_size_that_fails():
    b = onnx_models.Builder()
    x = b.add("Reshape", "pairs", b.input("x", ["n"]), b.constant([-1, 2]))
    tuned = ortview.tune(b.model(x), sweep={"n": [2, 3, 4]}, budget_s=1, max_latency_us=1e9)
    rows = tuned.to_dict()["sweep"]
    assert [row["median_us"] is None for row in rows] == [False, True, False]
    assert rows[2]["items_per_s"] == pytest.approx(4e6 / rows[2]["median_us"])
    assert "n=3: The model failed" in repr(tuned)
    assert list(tuned.plot().data[0].text) == [f"{row['items_per_s']:,.0f}" for row in rows[::2]]


def test_a_sweep_recommends_the_highest_throughput_within_the_latency_limit():
    def size(batch, run_us):
        return Size("batch", batch, {}, [RunBlock(*np.full((3, 5), run_us))])

    sizes = [size(1, 100), size(4, 200), size(16, 400), size(64, 6400)]
    assert [best_size(sizes, limit).size for limit in (None, 300)] == [16, 4]
    assert best_size(sizes, 50) is None


def test_generate_feeds_the_cache_back():
    p = ortview.record(onnx_models.decoder(), generate=6, prompts=[5, 40])
    runs = p.runs()
    assert runs["phase"].to_list() == ["warm-up"] * 3 + (["prefill"] + ["decode"] * 6) * 2
    assert runs["context"][3:].to_list() == [*range(5, 12), *range(40, 47)]
    decoding = p.to_dict()["decoding"]
    assert [row["tokens"] for row in decoding["by_prompt_length"]] == [5, 40]
    assert [(row["low"], row["high"]) for row in decoding["by_context"]] == [(6, 11), (41, 46)]


def test_a_model_is_recorded_and_shown_in_one_step(here):
    saved(here, a=onnx_models.mlp(1))
    assert "Slowest ops" in cli("a.onnx").out
    assert [path.name for path in here.iterdir()] == ["a.onnx"]
