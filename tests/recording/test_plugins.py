"""Providers and custom ops that come as libraries beside an ordinary ONNX Runtime."""

from pathlib import Path

import onnx
import onnx_models
import polars as pl
import pytest
from record_samples import vulkan_environment
from support import process, run_program

import ortview

OPENVINO, WEBGPU = "OpenVINOExecutionProvider", "WebGpuExecutionProvider"


@pytest.fixture
def python(envs, here):
    Path("mlp.onnx").write_bytes(onnx_models.mlp(layers=1, width=32, rows=4))
    Path("encoder.onnx").write_bytes(onnx_models.routed_encoder(layers=1))
    return envs / "plugins/bin/python"


@pytest.fixture
def run(envs, python):
    return lambda command: process(
        *command.split(), python=python, environment=vulkan_environment(envs)
    )


def library(envs, pattern):
    return next((envs / "plugins").glob(f"lib/*/site-packages/{pattern}"))


def test_minilms_layers_on_openvinos_plugin(python, with_openvino_plugin, minilm):
    # Under QEMU, each of its six layers takes a quarter of a minute.
    first_layer = ["/encoder/layer.0/output/LayerNorm/Add_1_output_0"]
    inputs = ["input_ids", "attention_mask", "token_type_ids"]
    whole = onnx.load(minilm)
    whole.graph.value_info.append(onnx.helper.make_tensor_value_info(first_layer[0], 1, [None] * 3))
    onnx.save(onnx.utils.Extractor(whole).extract_model(inputs, first_layer), minilm := "one.onnx")
    small = "--dim", "sequence_length=4", "--warmup", "1", "--repeat", "2"
    result = with_openvino_plugin(
        "record", minilm, "-o", "ov.json", "--provider", "openvino", *small
    )
    assert "measured in these runs" in result.out
    p = ortview.load("ov.json", minilm, runs="all")
    metadata = p.to_dict()["facts"]
    assert metadata["plugins"] == {OPENVINO: "onnxruntime_ep_openvino"}
    assert "Softmax" in str(metadata["partitions"])
    for run, dur_us in p.calls().filter(provider=OPENVINO, depth=0)["run", "dur_us"].rows():
        assert 0 < p.select(run).layers()["per_run_us"].sum() <= dur_us + 0.01
    products = p.layers().filter(op="FullyConnected")
    assert len(products) == 6
    assert all(nodes[0].endswith("/MatMul") for nodes in products["model_nodes"].to_list())
    on_cpu = ortview.record(minilm, dims={"sequence_length": 4}, warmup=1, repeat=2)
    rows = ortview.compare(on_cpu, "ov.json").nodes()
    matched = rows.filter(pl.col("change").str.contains("→ FullyConnected"))
    assert len(matched) == 6
    assert all(
        a[0].split("/")[:-3] == b[0].split("/")[:-3]
        for a, b in matched["a", "b"].rows()
        if a[0].endswith("/MatMul")
    )


def test_doctor_finds_the_plugins(run):
    found = {
        one["provider"]: one for one in run("doctor --provider qnn --format json").json["providers"]
    }
    assert (found[WEBGPU]["runs"], found[WEBGPU]["plugin"]) == (True, "onnxruntime_ep_webgpu")
    assert found[OPENVINO]["runs"] or "Intel" in found[OPENVINO]["advice"]
    assert found["QNNExecutionProvider"]["advice"].endswith("`pip install onnxruntime-qnn`.")


def test_a_plugin_by_its_library_and_its_reasons(run, envs):
    plugin = library(envs, "onnxruntime_ep_webgpu/libonnxruntime_providers_webgpu.so")
    found = run(f"record encoder.onnx -o p.json --plugin {plugin} --repeat 2 --format json").json
    assert found["facts"]["loaded_providers"][0] == WEBGPU
    assert {(row["op"], row["cpu_cause"]) for row in found["nodes"] if row["cpu_cause"]} == {
        ("Hardmax", "no-kernel")
    }
    assert str(envs) not in Path("p.json").read_text("utf-8")


def test_a_file_that_is_no_plugin(run):
    result = run("record mlp.onnx -o p.json --plugin mlp.onnx")
    assert (result.status, "Cannot load the plugin" in result.err) == (2, True)


def test_tune_times_a_plugin(run):
    found = run("tune mlp.onnx --provider webgpu --threads 1 --rounds 2 --format json").json
    assert {one["provider"]: one["status"] for one in found["candidates"]}[WEBGPU] == "ok"


def test_a_session_on_a_plugin_explains_itself_with_its_own_options(python, envs):
    code = """
import numpy as np, onnxruntime, ortview
for _ in range(2):
    options = onnxruntime.SessionOptions()
    with ortview.session("encoder.onnx", options, ["webgpu"]) as s:
        s.run(None, {"x": np.ones((1, 32, 64), np.float32)})
    details = {found.id: found.detail for found in ortview.load(s).findings()}
    print(s.get_providers()[0], details["cpu-fallback"])
"""
    result = run_program(python, "-c", code, environment=vulkan_environment(envs))
    assert result.out.count(f"{WEBGPU} WebGPU has no kernel for Hardmax") == 2, result.err


def test_custom_ops(run, envs):
    b = onnx_models.Builder()
    upper = b.add(
        "StringUpper",
        "upper",
        b.input("text", [2], onnx.TensorProto.STRING),
        domain="ai.onnx.contrib",
    )
    graph = b.graph()
    graph.output.append(onnx.helper.make_tensor_value_info(upper, onnx.TensorProto.STRING, [2]))
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("ai.onnx.contrib", 1)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10), "upper.onnx")
    assert "--custom-ops" in run("record upper.onnx -o p.json").err
    ops = library(envs, "onnxruntime_extensions/_extensions_pydll*.so")
    found = run(f"record upper.onnx -o p.json --custom-ops {ops} --format json").json
    assert found["ops"][0]["op"] == "StringUpper"
