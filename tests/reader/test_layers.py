"""Layers from each source, and what is said when they do not fit."""

import csv
import gzip
import json
import random
import re
from collections import Counter
from types import SimpleNamespace

import numpy as np
import onnx_models
import pytest
from built_layers import on_openvino, partition, qnn_csv, qnn_rows, rtx_trace, trtexec
from driving import cursor_line, drive
from support import (
    FALLBACK,
    SAMPLES,
    as_bytes,
    built,
    cases,
    cli,
    event,
    events_of,
    node,
    warning_ids,
    with_metadata,
)

import ortview
from ortview.core.ort.settings import Settings
from ortview.recording.model import recording
from ortview.recording.model.session_process import Workload

CYCLES = {"/a/Conv_token_1": 3000, "/b/Add": 1000}
ENGINE = {"/a/Conv + /a/Relu": 0.3, "Reformatting CopyNode for Input Tensor 0 to /b/Gemm": 0.1}


def times(profile):
    return {name: round(us, 1) for name, us in profile.layers()["name", "per_run_us"].rows()}


def with_file(here, runs, content, name="layers.txt"):
    (here / name).write_bytes(content)
    return ortview.load(as_bytes(events_of(runs)), layers=name)


def test_openvinos_running_means_become_each_calls_time():
    p = ortview.load(on_openvino([[600, 60_000, 300], [600, 900, 300], [600, 1200, 300]]))
    conv = [times(p.select(run))["/a/Conv/WithoutBiases"] for run in range(3)]
    assert conv == [60_000, 900, 1200]
    assert p.layers().row(0, named=True)["model_nodes"] == ["/a/Conv"]
    assert set(p.layers()["basis"]) == {"measured"}
    assert p.to_dict()["device"] is None
    assert p.nodes()["run_time_us"].sum() == pytest.approx(p.providers()["run_time_us"][0])
    assert len(p.nodes()) == 4  # the partition and its three layers


def test_rounding_does_not_swamp_small_layers_in_a_long_profile():
    true_us = np.random.default_rng(0).integers([3, 200, 20], [6, 260, 30], (2000, 3))
    p = ortview.load(on_openvino(true_us), runs="1000:")
    assert sorted(times(p).values()) == pytest.approx(sorted(true_us.mean(axis=0)), abs=1.5)


def test_every_view_of_nodes_shows_layers():
    raw = on_openvino([[100, 900, 300]] * 3)
    timeline, selected, nodes, layers, findings = drive(
        [raw], [], ["down", "up"], ["2"], "ggg", "6", size=(140, 40)
    )
    assert "The times of 3 layers were measured in these runs" in findings
    assert "↳layers" in timeline
    assert re.search(r"▾ a +1.00 ms", timeline)
    assert "Conv" in cursor_line(timeline)
    assert "its start time is not known" in selected
    assert "OpenVINO partition 1" in nodes
    assert "jit_avx2_f32" in cursor_line(layers)


def test_layers_are_compared_with_the_other_sides_nodes():
    on_cpu = [
        node("/a/Conv", 2000, "Conv"),
        node("/a/Relu", 100, "Relu"),
        node("/b/Gather", 30, "Gather"),
    ]
    changes = ortview.compare(built([on_cpu] * 6), ortview.load(on_openvino([[100, 900, 300]] * 6)))
    rows = {row["name"]: row for row in changes.ops().to_dicts()}
    assert (rows["Conv"]["a_us"], rows["Conv"]["b_us"]) == (2100, 1000)
    assert (rows["Gather"]["a_us"], rows["Gather"]["b_us"]) == (30, 300)
    document = changes.to_dict()
    assert sum(row["delta_us"] for row in document["rows"]) + document["other_delta_us"] == (
        pytest.approx(document["b_us"] - document["a_us"])
    )


def test_qnns_cycles_are_shares_of_each_execution(here):
    content = qnn_csv(qnn_rows(CYCLES, 800), qnn_rows(CYCLES, 400))
    p = with_file(here, [[partition("QNN", 1000)]] * 2, content)
    assert times(p.select(1)) == {"/a/Conv_token_1": 300, "/b/Add": 100}
    assert (p.layers()["basis"][0], p.layers()["model_nodes"][0][0], p.warnings) == (
        "estimated",
        "/a/Conv",
        [],
    )
    other = with_file(here, [[partition("QNN", 1000)]] * 3, content)
    assert (other.layers()["basis"][0], warning_ids(other)) == ("other-run", ["layers-fit"])


def test_only_the_last_session_of_an_appended_file_counts():
    p = ortview.load(qnn_csv(qnn_rows(CYCLES, 800)) + qnn_csv(qnn_rows(CYCLES, 400)))
    assert p.runs()["dur_us"].to_list() == [500]
    assert "1 execution of earlier sessions" in p.warnings[1].message


@pytest.mark.parametrize("form", [b"%s,Core", b"Core,%s"])
def test_an_extra_column_in_qnns_file_changes_nothing(form):
    content = qnn_csv(qnn_rows(CYCLES, 800))
    wider = b"\n".join(form % line for line in content.splitlines())
    assert ortview.load(wider).nodes().equals(ortview.load(content).nodes())


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"[]", "is empty"), (b'[\n{ "count" : 0 }\n]', "it has no layers")],
)
def test_an_empty_trtexec_file(here, content, message):
    with pytest.raises(ortview.OrtviewError, match=message):
        with_file(here, [[partition("Tensorrt", 1000)]], content)


def test_qnns_events_in_the_profile_are_not_added_up():
    events = events_of([[partition("QNN", 1000)]])
    for kind, value, unit, name in qnn_rows(CYCLES):
        about = {"qnn_event_type": kind, "unit": unit, "value": str(value)}
        events.append(event(name, 200, value if unit == "US" else 0, "Kernel", **about))
    p = ortview.load(as_bytes(events))
    assert (times(p), p.to_dict()["device"]) == ({"/a/Conv_token_1": 300, "/b/Add": 100}, None)


def test_tensorrt_rtx_is_tied_by_name_and_order(here):
    own = partition("NvTensorRTRTX", 1000, 1)
    runs = [[partition("NvTensorRTRTX", 50), own]] * 2
    p = with_file(here, runs, rtx_trace(own["name"], (700, 100), (500, 200)))
    assert times(p.select(1)) == {"a": 500, "b": 200}
    assert p.layers()["partition", "basis", "op"].row(0) == (own["name"], "measured", "Conv")


def test_trtexecs_layers_are_from_another_run(here):
    p = with_file(here, [[partition("Tensorrt", 300)]] * 2, trtexec(ENGINE))
    assert p.layers()["per_run_us", "share", "basis", "is_copy"].rows() == [
        (225, 0.75, "other-run", False),
        (75, 0.25, "other-run", True),
    ]
    assert "225 µs" in repr(p)  # scaled to fit its call
    assert "Only its time suggests" in p.warnings[0].message


def test_a_file_that_does_not_fit_is_refused_or_warned_of(here):
    slow = with_file(here, [[partition("Tensorrt", 9000)]], trtexec(ENGINE))
    assert "may come from another model" in slow.warnings[0].message
    with pytest.raises(ortview.OrtviewError, match="ran nothing"):
        with_file(here, [[node("a", 400)]], trtexec(ENGINE))
    two = [[partition("Tensorrt", 400), partition("Tensorrt", 400, 1)]]
    with pytest.raises(ortview.OrtviewError, match="does not say which"):
        with_file(here, two, trtexec(ENGINE))
    named = with_file(here, two, trtexec(ENGINE), f"{two[0][1]['name']}_sm86.json")
    assert named.layers()["partition"][0] == two[0][1]["name"]
    recorded = with_metadata([two[0][:1]], partitions={two[0][0]["name"]: [("/other/Mul", "Mul")]})
    with pytest.raises(ortview.OrtviewError, match="does not fit"):
        ortview.load(SimpleNamespace(profile=recorded), layers="layers.txt")
    with pytest.raises(ortview.OrtviewError, match="not a layer profile"):
        with_file(here, two, b"a,b\n1,2")


def test_the_command_takes_several_files_after_one_option(here):
    (here / "p.json").write_bytes(as_bytes(events_of([[partition("Tensorrt", 400)]])))
    (here / "t.json").write_bytes(trtexec(ENGINE))
    infos = [{"Name": name, "TacticName": "sm80_xmma"} for name in ENGINE]
    (here / "i.json").write_text(json.dumps({"Layers": infos}))
    for first in (["p.json", "--layers", "t.json"], ["t.json", "--layers"], ["t.json"]):
        found = cli("summary", *first, "i.json", "--format", "json").json
        assert found["layers"][0]["kernel"] == "sm80_xmma"
    assert "trtexec --loadEngine" in cli("summary", "p.json").out
    assert "has no times" in cli("summary", "i.json").err


def test_a_recording_sets_the_switch_and_stores_the_file(tmp_path):
    workload = Workload(b"", Settings({"QNNExecutionProvider": {"backend_type": "htp"}}), {})
    switched, (file,) = recording.switched_on(workload, tmp_path)
    assert switched.settings.providers["QNNExecutionProvider"] == {
        "backend_type": "htp",
        "profiling_level": "detailed",
        "profiling_file_path": str(file),
    }
    file.write_bytes(qnn_csv(qnn_rows(CYCLES)))
    p = with_metadata([[partition("QNN", 1000)]], layer_files=recording.collected([file]))
    assert times(p) == {"/a/Conv_token_1": 300, "/b/Add": 100}


def test_a_nodes_kernels_are_in_the_same_table():
    p = built([[node("a", 9, on="CUDA", kernels=[30, 40])]] * 2)
    assert p.layers()["name", "partition", "per_run_us"].rows() == [("kernel", "a", 70)]
    assert ortview.load(FALLBACK).layers()["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "content",
    [
        trtexec(ENGINE),
        qnn_csv(qnn_rows(CYCLES), qnn_rows(CYCLES)),
        rtx_trace("p", (7, 1), (5, 2)),
        on_openvino([[100, 900, 300]] * 2),
    ],
    ids=["trtexec", "qnn", "rtx", "openvino"],
)
def test_damage_ends_in_a_result_or_a_clear_error(content):
    rng, outcomes = random.Random(0), Counter()
    for _ in range(cases(60)):
        at = rng.randrange(len(content))
        insert = rng.choice([b"", b"9" * 12, b"-", b",", b'"', b"\xff", b"\n", b"e99", b"0"])
        damaged = content[:at] + insert + content[at + rng.choice([0, 1, 9, 9999]) :]
        try:
            p = ortview.load(damaged)
            outcomes[bool(repr(p) and json.dumps(p.to_dict(), allow_nan=False))] += 1
        except ortview.OrtviewError:
            outcomes[False] += 1
    assert outcomes.total() == cases(60)


@pytest.mark.parametrize(
    "name", ["alexnet_fp16.profile", "resnet18_fp16.profile", "profile_googlenet"]
)
def test_real_trtexec_files(case, name):
    path = case(f"trtexec_{name}")
    rows = json.loads(path.read_bytes())[1:]
    found = {
        name: rest
        for name, *rest in ortview.load(path).layers()["name", "per_run_us", "share"].rows()
    }
    assert found == {
        row["name"]: pytest.approx([row["averageMs"] * 1000, row["percentage"] / 100], rel=1e-3)
        for row in rows
    }


@pytest.mark.parametrize("name", ["qnn_optrace_resnet50", "qnn_profile_basic", "qnn_basic_context"])
def test_real_qnn_files(case, name):
    rows = list(csv.reader(case(name).read_text().splitlines()))

    def values(identifier):
        return [int(row[2]) for row in rows if row[6:] == [identifier]]

    p = ortview.load(case(name), runs="all")
    assert p.runs()["dur_us"].to_list() == values("QNN (execute) time")
    if cycles := [int(row[2]) for row in rows if row[1:2] == ["NODE"]]:
        last = cycles[-len(p.layers()) :]
        assert p.select(-1).layers()["share"][0] == pytest.approx(max(last) / sum(last))
        assert p.layers()["per_run_us"].sum() == pytest.approx(
            np.mean(values("Accelerator (execute) time"))
        )


@pytest.mark.parametrize("name", ["one_partition", "two_partitions", "minilm"])
def test_real_openvino_files(case, name):
    path = case(f"openvino_plugin_{name}")
    content = path.read_bytes()
    events = json.loads(gzip.decompress(content) if path.suffix == ".gz" else content)
    last_means = {e["name"].removeprefix("OV::"): e["dur"] for e in events if e["cat"] == "Kernel"}
    p = ortview.load(path, runs="all")
    assert times(p) == pytest.approx(last_means, abs=1, rel=0.01)
    for run, dur_us in p.runs()["run", "dur_us"].rows():
        assert sum(times(p.select(run)).values()) <= dur_us


def test_overlays_map_fused_nodes_back(here):
    (here / "m.onnx").write_bytes(onnx_models.mnist_cnn())
    arguments = "export", SAMPLES / "mnist_cnn.json", "--model", "m.onnx", "-o"
    assert re.search(r"\d\d% of node time was matched", cli(*arguments, "t.netron.json").err)
    cli(*arguments, "t.explorer.json")
    netron = json.loads((here / "t.netron.json").read_text())
    (explorer,) = json.loads((here / "t.explorer.json").read_text()).values()
    nodes = ortview.load(SAMPLES / "mnist_cnn.json", "m.onnx").nodes().drop_nulls("model_node")
    expected = dict(nodes["model_node", "run_time_us"].rows())
    assert {name: one["value"] for name, one in explorer["results"].items()} == pytest.approx(
        expected, abs=0.01
    )
    timed = {one["target"] for one in netron["metrics"]}
    assert timed == set(expected)
    assert any("Relu" in one["target"] for one in netron["metadata"] if one["target"] not in timed)
    assert "Add --model" in cli("export", FALLBACK, "-o", "t.netron.json").err


def test_a_partition_is_not_taken_for_one_with_a_longer_number(here):
    runs = [[partition("NvTensorRTRTX", 1000, number) for number in (10, 1)]]
    p = with_file(here, runs, rtx_trace("1234567890123_1", (700, 100)))
    assert p.layers()["partition"][0] == runs[0][1]["name"]


def test_a_stall_in_one_layer_is_named():
    times_us = [[100, 90_000, 300]] * 8
    times_us[5] = [100, 90_000, 9000]
    found = {one.id: one for one in ortview.load(on_openvino(times_us)).findings()}
    assert found["stalls"].nodes == ["/b/Gather"]
