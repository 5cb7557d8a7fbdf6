"""Calls, nodes, runs and device events, from what the file leaves unsaid."""

import json
from concurrent.futures import ThreadPoolExecutor

import onnx_models
import onnxruntime
import polars as pl
import pytest
from support import (
    as_bytes,
    built,
    chain,
    event,
    events_of,
    new_session,
    node,
    ones,
    pool,
    recorded,
)

import ortview


def test_self_time_leaves_out_a_loops_body():
    body = [node("cell", 10, "Tanh")]
    p = built([[node("loop", 100, "Loop", inside=[body] * 3), node("cell", 7, "Tanh")]])
    assert p.nodes().sort("node").select("name", "calls", "self_us").rows() == [
        ("loop", 1, 70),
        ("cell", 3, 30),
        ("cell", 1, 7),
    ]


def test_a_real_loop_is_counted_once():
    raw = recorded(onnx_models.loop(iterations=5), [ones(32, 256)] * 2)
    p = ortview.load(raw, runs="all")
    outermost_us = sum(
        e["dur"] for e in json.loads(raw) if e["cat"] == "Node" and "/cell/" not in e["name"]
    )
    assert p.nodes()["self_us"].sum() == pytest.approx(outermost_us, abs=3)
    assert p.nodes().filter(pl.col("name") == "/rnn/cell/Identity")["calls"].to_list() == [10]


def test_fences_are_not_calls_and_one_suffix_is_stripped():
    events = events_of([[node("x_kernel_time", 5)]])
    events.insert(1, event("x_kernel_time_fence_before", 110, 0, "Node", op_name="MatMul"))
    p = ortview.load(as_bytes(events))
    assert p.calls()["name"].to_list() == ["x_kernel_time"]
    assert (p.to_dict()["events"], p.warnings) == (5, [])


def test_nameless_nodes_of_2019_are_told_apart_by_order():
    events = events_of([[node("", 5), node("", 9)]] * 2)
    for one in events:
        one["args"] = {key: one["args"][key] for key in ("op_name", "provider") if one["args"]}
    assert ortview.load(as_bytes(events)).nodes().select("calls", "self_us").rows() == [
        (2, 18),
        (2, 10),
    ]


def test_concurrent_runs_keep_their_own_calls(tmp_path):
    session = new_session(chain("abcd"), tmp_path)
    with ThreadPoolExecutor(3) as callers:
        list(callers.map(lambda _: session.run(None, ones(500_000)), range(12)))
    assert ortview.load(session).runs()["calls"].to_list() == [4] * 12


def test_parallel_mode_puts_calls_in_the_run_that_contains_them():
    raw = recorded(
        chain("abc"), [ones(1000)] * 4, execution_mode=onnxruntime.ExecutionMode.ORT_PARALLEL
    )
    assert ortview.load(raw).runs()["calls"].to_list() == [3] * 4


def test_overlapping_calls_are_scaled_into_the_budget():
    calls = [
        event(f"{n}_kernel_time", 10, 60, "Node", tid, op_name="Add", provider="X")
        for n, tid in (("a", 2), ("b", 3))
    ]
    events = [*calls, event("SequentialExecutor::Execute", 5, 80), event("model_run", 0, 100)]
    found = ortview.load(as_bytes(events)).to_dict()
    assert found["budget"] == {"nodes_us": 60, "copies_us": 0, "gaps_us": 20, "outside_us": 20}
    assert found["providers"][0]["self_us"] == 120


def test_calls_without_a_run_form_an_incomplete_one():
    p = ortview.load(as_bytes(events_of([[node("a", 5)]] * 2)[:-1]))
    assert p.runs()["phase"].to_list() == ["steady", "incomplete"]
    assert p.select("all").to_dict()["runs"]["selected"] == [0]


def test_kernels_are_tied_by_name_however_late_they_run():
    events = events_of(
        [[node("a", 5, on="CUDA", kernels=[40, 2]), node("b", 50, "Add", "CUDA", kernels=[3])]]
    )
    events[2]["ts"] += 30
    events.insert(1, event("warm", 5, 900, "Kernel", -1, parent_name="session_initialization"))
    found = ortview.load(as_bytes(events))
    assert found.nodes().select("name", "device_us").rows() == [("a", 42), ("b", 3)]
    assert found.to_dict()["device"] == {"tied_us": 45, "startup_us": 900, "unattributed_us": 0}


def test_appended_device_events_go_to_calls_in_order():
    events = events_of([[node("a", 5, on="WebGpu")]] * 3)
    events += [event("a&MatMul&shader", n * 100, us, "Api", -1) for n, us in enumerate([70, 8, 9])]
    assert ortview.load(as_bytes(events)).calls()["device_us"].to_list() == [70, 8, 9]


def test_tasks_are_differences_of_cumulative_counts():
    runs = [[node("a", 50, **pool(30, 5, workers=[(tasks, 1), (0, -1)]))] for tasks in (10, 13, 17)]
    p = built(runs).select("1:")
    assert p.threads().rows() == [(0, None, [0]), (1, 7, [1]), (2, 0, [])]
    assert {"pool_size": 3, "run_us": 60, "wait_us": 10, "serial_us": 30}.items() <= p.to_dict()[
        "threads"
    ].items()


def test_workers_that_share_a_key_are_all_counted():
    raw = as_bytes(events_of([[node("a", 5, **pool(workers=[(0, -1)] * 3))]]))
    raw = raw.replace(b'"1" : {', b'"0" : {').replace(b'"2" : {', b'"0" : {')
    assert ortview.load(raw).to_dict()["threads"]["pool_size"] == 4


@pytest.mark.parametrize(("threads", "size"), [(1, None), (3, 3)])
def test_a_real_pool(threads, size):
    found = ortview.load(recorded(chain("ab"), [ones(1000)], threads=threads)).to_dict()["threads"]
    assert (found and found["pool_size"]) == size


def test_unknown_providers_and_keys_are_kept():
    p = built([[node("a", 5, provider="vitisai", input_nodes="b c")]])
    assert (p.providers()["provider"].to_list(), p.warnings) == (["vitisai"], [])


def test_a_file_with_no_runs_is_empty_not_an_error():
    found = ortview.load(recorded(chain("a"), [])).to_dict()
    assert (found["runs"]["median_us"], found["nodes"], found["ops"], found["providers"]) == (
        None,
        [],
        [],
        [],
    )


def test_several_files_become_consecutive_runs():
    files = [as_bytes(events_of([[node("a", us)]], gap=0, outside=0)[1:]) for us in (30, 10, 20)]
    p = ortview.load(files, runs="all")
    assert (p.runs()["dur_us"].to_list(), p.nodes()["calls"].to_list()) == ([30, 10, 20], [3])
