"""Against other ONNX Runtime builds, each in its own environment."""

import os
import re
import subprocess
from pathlib import Path

import onnx_models
import pytest
from driving import drive
from record_samples import vulkan_environment
from support import process, run_program

import ortview

CUDA = "CUDAExecutionProvider"


@pytest.fixture
def run_in(envs, here):
    Path("encoder.onnx").write_bytes(onnx_models.routed_encoder(layers=1))

    def run(env, command):
        # With no device visible, the CUDA cases hold on a machine that has a GPU too.
        settings = vulkan_environment(envs) if env == "webgpu" else {"CUDA_VISIBLE_DEVICES": ""}
        return process(*command.split(), python=envs / env / "bin/python", environment=settings)

    return run


def attention():
    b = onnx_models.Builder()
    q, k, v = (b.input(name, [1, 4, 8, 64]) for name in "qkv")
    return b.model(b.add("Attention", "", q, k, v), opset=24)


@pytest.mark.parametrize("model", ["encoder.onnx", "attention.onnx"])
def test_cuda_that_does_not_load(run_in, model, envs):
    Path("attention.onnx").write_bytes(attention())
    recording = run_in("gpu", f"record {model} -o p.json --provider cuda --repeat 2 --format json")
    reopened = run_in("bare", "summary p.json --format json").json
    assert recording.status == 0
    assert recording.json["findings"][0] == reopened["findings"][0]
    assert reopened["findings"][0]["id"] == "provider-not-loaded"
    assert re.search("cannot open shared object|CUDA failure", reopened["findings"][0]["detail"])
    assert {row["cpu_cause"] for row in reopened["nodes"]} == {"not-loaded"}
    assert str(envs) not in Path("p.json").read_text("utf-8")


def test_doctor_tune_and_session_on_cuda_that_does_not_load(run_in, envs):
    states = {
        one["provider"]: (one["listed"], one["loads"], one["runs"])
        for one in run_in("gpu", "doctor --format json").json["providers"]
    }
    assert (states[CUDA], states["CPUExecutionProvider"]) == (
        (True, False, False),
        (True, True, True),
    )
    tuned = run_in(
        "gpu", "tune encoder.onnx --provider cuda --threads 1 --rounds 2 --format json"
    ).json
    assert [(one["status"], one["rank"]) for one in tuned["candidates"]] == [
        ("ok", 1),
        ("not-loaded", None),
    ]
    script = (
        "import ortview\n"
        "with ortview.session('encoder.onnx', providers=['cuda']) as s: pass\n"
        "print(s.profile.findings()[0].detail)"
    )
    said = subprocess.check_output(
        [envs / "gpu/bin/python", "-c", script],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        text=True,
    )
    assert "CUDA failed to load: " in said


def test_webgpu_has_no_kernel_for_hardmax(run_in, envs):
    # Measuring the peak rates takes a minute on a software driver.
    without_peaks = (
        "import ortview.recording.machine.peaks as peaks; peaks.measure_peaks = lambda _: None\n"
        "from ortview.cli.main import entry; entry()"
    )
    arguments = "record encoder.onnx -o p.json --provider webgpu --repeat 2 --format json"
    found = run_program(
        *(envs / "webgpu/bin/python", "-c", without_peaks, *arguments.split()),
        environment=vulkan_environment(envs),
    ).json
    reasons = {(row["op"], row["cpu_cause"]) for row in found["nodes"] if row["cpu_cause"]}
    assert reasons == {("Hardmax", "no-kernel")}
    assert "WebGPU has no kernel for Hardmax" in found["findings"][0]["detail"]
    for screen in drive(["p.json"], ["3"], ["1", "/", *"hardmax", "enter"], size=(120, 40)):
        assert "WebGPU has no kernel for Hardmax" in screen
    assert (
        "is listed, loads and runs"
        in run_in("webgpu", "doctor").out.partition("WebGPU")[2].splitlines()[0]
    )


def test_openvino_partitions_list_their_contents(run_in):
    options = "--provider openvino --provider-option device_type=CPU"
    found = run_in(
        "openvino", f"record encoder.onnx -o p.json {options} --repeat 5 --format json"
    ).json
    assert {(row["op"], row["cpu_cause"]) for row in found["nodes"] if row["cpu_cause"]} == {
        ("Hardmax", "declined")
    }
    in_order = (
        ortview.load("p.json")
        .nodes()
        .sort("node")
        .filter(provider="OpenVINOExecutionProvider")["name"]
    )
    contents = [
        {name for name, _ in found["facts"]["partitions"][partition]} for partition in in_order
    ]
    landmarks = ["/layer.0/attention/Softmax", "/layer.0/router/Hardmax", "/layer.0/mlp/LayerNorm"]
    assert [[name for name in landmarks if name in inside] for inside in contents] == [
        landmarks[:1],
        landmarks[2:],
    ]
    assert "Fused partitions" in drive(["p.json"], ["3"], size=(120, 40))[0]
    rows = ortview.compare(ortview.record("encoder.onnx"), "p.json").nodes().select("b", "a").rows()
    on_cpu = {tuple(b): a for b, a in rows}
    assert set(on_cpu) == {("/layer.0/router/Hardmax",), *((name,) for name in in_order)}
    assert on_cpu["/layer.0/router/Hardmax",] == ["/layer.0/router/Hardmax"]
    assert "SkipLayerNormalization" in on_cpu[in_order[1],]


def test_tune_ranks_openvino_against_the_cpu(run_in, envs):
    Path("cnn.onnx").write_bytes(onnx_models.mnist_cnn())
    tuned = run_in(
        "openvino",
        "tune cnn.onnx --provider openvino --provider-option precision=FP32 "
        "--threads 1 --rounds 2 --format json",
    ).json
    assert {one["provider"] for one in tuned["candidates"] if one["rank"]} == {
        "CPUExecutionProvider",
        "OpenVINOExecutionProvider",
    }
    script = tuned["code"] + "\nprint(session.get_providers()[0])"
    assert (
        subprocess.check_output([envs / "openvino/bin/python", "-c", script], text=True).strip()
        == tuned["best"]["provider"]
    )


@pytest.mark.parametrize(
    "command", ["record encoder.onnx -o p.json", "tune encoder.onnx", "doctor"]
)
def test_with_no_onnxruntime_it_says_what_to_install(run_in, command):
    result = run_in("bare", command)
    assert (result.status, "pip install onnxruntime" in result.err) == (2, True)


def test_a_context_model_is_written_once(run_in):
    Path("mlp.onnx").write_bytes(onnx_models.mlp(layers=1))
    result = run_in(
        "openvino", "record mlp.onnx -o p.json --provider openvino --config ep.context_enable=1"
    )
    assert (result.status, Path("mlp_ctx.onnx").exists()) == (0, True)


def test_the_oldest_supported_ort_records_and_tunes(envs, tmp_path):
    model, python = tmp_path / "model.onnx", envs / "oldest/bin/python"
    model.write_bytes(onnx_models.mlp(2))
    assert process("record", model, "-o", tmp_path / "p.json", python=python).status == 0
    options = "--try", "int8-per-channel,int4", "--budget", "20s", "--format", "json"
    rows = process("tune", model, *options, python=python).json["candidates"]
    by_name = {row["changes"][-1]: row for row in rows if row["changes"]}
    assert by_name["int8-per-channel"]["ratio"] > 0
    assert by_name["int4"]["detail"] == "it needs ONNX Runtime 1.22"


def test_an_older_ort_is_refused_with_its_version(monkeypatch):
    monkeypatch.setattr("ortview.recording.child.installed_version", lambda: "1.19.2")
    with pytest.raises(ortview.OrtviewError, match=r"1\.20 or later, and 1\.19\.2 is installed"):
        ortview.record(onnx_models.mlp(1))
