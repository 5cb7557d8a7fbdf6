import hashlib
import json
import os
import socket
import tempfile
import time
from datetime import datetime
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import onnx_models
import onnxruntime
import polars as pl
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import EPFail
from support import SAMPLES, chain, cli, new_session, ones, warning_ids

import ortview
from ortview.core.worker import Worker
from ortview.reader.model.load import load_graph
from ortview.recording import child
from ortview.recording.inputs.inputs import make_inputs
from ortview.recording.model import recording
from ortview.recording.model.job import make_job


@pytest.fixture
def cnn(here):
    (here / "cnn.onnx").write_bytes(onnx_models.mnist_cnn())
    return here / "cnn.onnx"


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    """The folder for temporary files, to see that none is left."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("scratch")))
    return Path(tempfile.tempdir)


@pytest.mark.slow
def test_record_stores_its_facts_in_one_event(cnn, scratch):
    began_s = time.time()
    options = "--repeat 6 --threads 2 --optimization basic --config session.disable_prepacking=1"
    result = cli(
        "record", cnn, "-o", "p.json", *options.split(), "--config", f"x.path={Path.home()}/a/b.bin"
    )
    assert all(said in result.out for said in ("inputs (batch=1", "without the profiler"))
    found, text = (
        cli("summary", "p.json", "--format", "json").json,
        Path("p.json").read_text("utf-8"),
    )
    assert (found["runs"]["count"], found["threads"]["pool_size"]) == (9, 2)
    assert "Relu" in [row["op"] for row in found["ops"]]
    metadata = found["facts"]
    assert (metadata["ort_version"], metadata["model_name"], metadata["opsets"]) == (
        onnxruntime.__version__,
        "cnn.onnx",
        {"ai.onnx": 17},
    )
    assert metadata["options"]["x.path"] == "(not stored)"
    assert metadata["model_sha256"] == hashlib.sha256(cnn.read_bytes()).hexdigest()
    recorded_s = datetime.fromisoformat(metadata["recorded_at"]).timestamp()
    assert began_s <= metadata["origin_unix_ns"] / 1e9 <= recorded_s + 1 <= time.time() + 1
    assert 0 < metadata["run_times"]["caller_cpu_us"] <= metadata["run_times"]["cpu_us"]
    assert [
        (e["cat"], e["dur"], e["args"]["version"])
        for e in json.loads(text)
        if "ortview" in e["name"]
    ] == [("Session", 0, "1")]
    assert str(cnn.parent) not in text
    assert socket.gethostname() not in text.partition("}},")[0]
    assert (sorted(path.name for path in cnn.parent.iterdir()), list(scratch.iterdir())) == (
        ["cnn.onnx", "p.json"],
        [],
    )


def test_orts_own_report_still_reads_it(monkeypatch):
    monkeypatch.syspath_prepend(Path(onnxruntime.__file__).parent / "transformers")
    from profile_result_processor import parse_arguments, process_results

    assert any(
        "Conv" in line
        for line in process_results(str(SAMPLES / "mnist_cnn.json"), parse_arguments([]))
    )


@pytest.mark.slow
def test_inputs_from_dims_a_dict_and_an_npz(cnn):
    np.savez("x.npz", image=np.zeros((5, 1, 28, 28), np.float32))
    for batch, given in (
        (3, {"dims": {"batch": 3}}),
        (4, {"inputs": ones(4, 1, 28, 28, name="image")}),
        (5, {"inputs": "x.npz"}),
    ):
        p = ortview.record(cnn, repeat=1, warmup=0, **given)
        assert p.calls()["inputs"][0].startswith(f"float[{batch},1,28,28]")
        assert "assumed_dims" not in p.to_dict()["facts"]


@pytest.mark.slow
def test_every_usual_dtype():
    b, kinds = (
        onnx_models.Builder(),
        [
            "FLOAT",
            "DOUBLE",
            "FLOAT16",
            "INT8",
            "UINT8",
            "INT16",
            "INT32",
            "INT64",
            "UINT32",
            "BOOL",
            "STRING",
        ],
    )
    outputs = [
        b.add(
            "Identity",
            kind,
            b.input(f"in_{kind}", ["n"] * (n % 3), getattr(onnx.TensorProto, kind)),
        )
        for n, kind in enumerate(kinds)
    ]
    assert len(ortview.record(b.model(*outputs), repeat=1).nodes()) == len(kinds)
    assert (
        len(ortview.record(chain("a", "Identity", onnx.TensorProto.BFLOAT16), repeat=1).nodes())
        == 1
    )


def test_the_sizes_of_a_decoder_agree():
    b = onnx_models.Builder()
    b.input("input_ids", ["batch_size", "sequence_length"], onnx_models.INT64)
    b.input("attention_mask", ["batch_size", "past_sequence_length + 1"], onnx_models.INT64)
    past = b.input("past", ["batch_size", 12, "past_sequence_length", 64])
    feeds = make_inputs(load_graph(b.model(past)), dims={"past_sequence_length": 7}).feeds
    assert [array.shape for array in feeds.values()] == [(1, 1), (1, 8), (1, 12, 7, 64)]
    assert feeds["attention_mask"].all()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"dims": {"bach": 1}}, "no symbolic size called 'bach'. It has batch"),
        ({"inputs": ones(1)}, "no input called 'x'"),
        ({"inputs": ones(1, 1, 28, 28, name="image", dtype=float)}, "must be float32, not float64"),
        ({"inputs": ones(1, 28, name="image")}, "must have the shape"),
        ({"inputs": "cnn.onnx"}, "not an .npz"),
        ({"providers": ["gpu"]}, "not a provider"),
        ({"output": "cnn.onnx"}, "it is an input"),
    ],
)
def test_bad_arguments(cnn, arguments, said):
    with pytest.raises(ortview.OrtviewError, match=said):
        ortview.record(cnn, **arguments)


@pytest.mark.slow
def test_a_model_that_does_not_load_or_run(here):
    b = onnx_models.Builder()
    reshaping = b.model(b.add("Reshape", "r", b.input("x", ["n"]), b.constant([7, 7])))
    for model, said in (
        (chain("a", "NoSuchOp"), "cannot load the model.*NoSuchOp"),
        (reshaping, "(?s)failed on these inputs.*cannot be reshaped.*--dim"),
    ):
        with pytest.raises(ortview.OrtviewError, match=said):
            ortview.record(model, output="p.json")
    assert not list(here.iterdir())


@pytest.mark.slow
def test_a_crash_and_a_hang_become_messages():
    with pytest.raises(ortview.OrtviewError, match="crashed"):
        child.ask(os.abort)
    with (
        pytest.raises(ortview.OrtviewError, match=r"did not finish within 0\.5 s"),
        Worker() as worker,
    ):
        child.call(worker, time.sleep, 600, timeout_s=0.5)


@pytest.mark.slow
def test_a_provider_that_is_not_in_the_build(cnn):
    first = ortview.record(cnn, providers=["rocm"], repeat=1).findings()[0]
    assert (first.id, "ROCm is not in this build" in first.detail) == ("provider-not-loaded", True)


@pytest.mark.slow
def test_it_stays_under_the_event_limit():
    job = make_job(onnx_models.loop(iterations=50))
    trace = recording.record(job, recording.Plan(warmup=2, repeat=99, event_limit=2000))
    assert 1600 < trace.events < 2000
    assert [notice.id for notice in trace.warnings] == ["fewer-runs"]


def test_minilm_needs_no_option(minilm, here):
    assert cli("record", minilm, "-o", "p.json").status == 0
    p = ortview.load("p.json", minilm)
    assert p.to_dict()["joined_share"] >= 0.95
    assert (
        p.nodes().filter(pl.col("name") == "/encoder/layer.0/intermediate/dense/MatMul")["flops"][0]
        == 2 * 128 * 384 * 1536
    )


def test_session_is_an_inference_session(cnn, scratch, capfd):
    options, feeds = onnxruntime.SessionOptions(), ones(2, 1, 28, 28, name="image")
    with ortview.session(cnn, options, providers=["CPUExecutionProvider"]) as s:
        assert isinstance(s, onnxruntime.InferenceSession)
        s.run(None, feeds)
        s.run_with_ort_values(
            None, {"image": onnxruntime.OrtValue.ortvalue_from_numpy(feeds["image"])}
        )
        binding = s.io_binding()
        binding.bind_cpu_input("image", feeds["image"])
        binding.bind_output(s.get_outputs()[0].name)
        s.run_with_iobinding(binding)
    assert len(s.profile.runs()) == 3
    assert s.profile.nodes()["flops"].count() == 4
    assert (options.enable_profiling, options.log_severity_level, capfd.readouterr().err) == (
        False,
        -1,
        "",
    )
    assert (list(cnn.parent.iterdir()), list(scratch.iterdir())) == ([cnn], [])


def test_session_after_an_error_and_after_set_providers(cnn, scratch):
    feeds = ones(1, 1, 28, 28, name="image")
    with pytest.raises(KeyError), ortview.session(cnn, output="kept.json") as s:
        s.run(None, feeds)
        s.set_providers(["cpu"])
        s.run(None, feeds), s.run(None, feeds)
        raise KeyError
    assert (len(s.profile.runs()), warning_ids(s.profile)) == (2, ["restarted"])
    s.set_providers(["cpu"])
    del s
    assert (sorted(path.name for path in cnn.parent.iterdir()), list(scratch.iterdir())) == (
        ["cnn.onnx", "kept.json"],
        [],
    )


def test_load_of_a_session_twice(tmp_path):
    session = new_session(chain("a"), tmp_path)
    session.run(None, ones(3))
    first = ortview.load(session)
    session.run(None, ones(3))
    again = ortview.load(session)
    assert again.calls().equals(first.calls())
    assert (first.warnings, "later runs were not recorded" in repr(again)) == ([], True)
    assert first.to_dict()["facts"]["loaded_providers"] == ["CPUExecutionProvider"]


def test_load_of_a_session_without_profiling():
    with pytest.raises(
        ortview.OrtviewError, match=r"SessionOptions\(\)\n +options.enable_profiling = True"
    ):
        ortview.load(onnxruntime.InferenceSession(chain("a")))


def test_nameless_sizes_of_ids_and_mask_agree():
    b = onnx_models.Builder()
    b.input("input_ids", ["s72", "s70"], onnx_models.INT64)
    mask = b.input("attention_mask", ["s43", "s53"], onnx_models.INT64)
    feeds = make_inputs(load_graph(b.model(mask)), dims={"s70": 9}).feeds
    assert [array.shape for array in feeds.values()] == [(1, 9), (1, 9)]


def test_a_models_external_weights_are_never_overwritten(cnn):
    onnx.save(onnx.load(cnn), cnn, save_as_external_data=True, location="cnn.onnx.data")
    assert "Will not overwrite" in cli("record", cnn, "-o", "cnn.onnx.data").err
    assert onnx.load(cnn).graph.initializer[0].raw_data


def test_load_of_our_own_session_with_no_file():
    with ortview.session(chain("a")) as s:
        s.run(None, ones(3))
    assert ortview.load(s).calls().equals(s.profile.calls())


def test_a_provider_that_fails_in_a_run_is_not_taken_for_the_users_doing():
    with ortview.session(chain("a")) as s:
        s._sess = Mock(wraps=s._sess, run=Mock(side_effect=EPFail("the device was lost")))
        s._providers = ["CUDAExecutionProvider", *s._providers]
        s.run(None, ones(3))
    first = s.profile.findings()[0]
    assert first.title.startswith("CUDA was requested but failed in a run")
    assert ("the device was lost" in first.detail, "set_providers" in repr(s.profile)) == (
        True,
        False,
    )


@pytest.mark.slow
def test_children_send_no_telemetry(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    assert child.ask(os.getenv, "ORT_DISABLE_TELEMETRY") == "1"
