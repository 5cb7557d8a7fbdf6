"""Each rule's cost, severity and nodes, on profiles whose figures can be worked out by hand."""

import pytest
import rule_cases
from built_layers import partition as compiled
from rule_cases import apart, equal_convs, in_types, layered, overlapping, products, stalling
from support import built, finding, node, pool, steady, with_metadata

from ortview.analysis.findings.rules import RULES
from ortview.core.metadata import RunTimes

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def gpu(name, dur=500, op="MatMul", **more):
    return node(name, dur, op, "CUDA", **more)


def twice(*run, **settings):
    return built([list(run)] * 2, **settings)


def partition(number):
    return node(f"p{number}", 500, f"OpenVINO-EP-subgraph_{number}", "OpenVINO")


def arena(megabytes):
    grown = {"mem_arena_held_delta": "1000000"}
    return {"mem_bytes_in_use": "1", "mem_arena_held": f"{megabytes}000000", **grown}


LARGE = "float[9]"
# By rule: a profile, then the severity, the cost of a run and the nodes.
EXPECTED = {
    "layer-copies": (
        lambda: layered(200, 900, 9),
        ("warning", 200, ["x_abcd_acdb_/a/Conv/WithoutBiases"]),
    ),
    "reference-kernels": (lambda: layered(9, 900, 200), ("warning", 200, ["/b/Gather"])),
    "fp32-layers": (lambda: in_types("i8", "f32", "i8"), ("warning", 300, ["l1"])),
    "opaque-partition": (
        lambda: twice(compiled("QNN", 900)),
        ("note", None, [compiled("QNN", 0)["name"]]),
    ),
    "failed-runs": (
        lambda: twice(node("a", 9), node("r", 9, "Reshape", output_type_shape=[])),
        ("warning", None, ["r"]),
    ),
    "provider-not-loaded": (
        lambda: with_metadata([[node("a", 9)]], requested_providers=[CUDA], loaded_providers=[CPU]),
        ("warning", None, []),
    ),
    "all-cpu": (
        lambda: twice(node("a", 9), node("s", 9, "Shape"), node("b", 90)),
        ("note", None, ["b", "a"]),
    ),
    "cpu-fallback": (
        lambda: twice(
            gpu("a"),
            gpu("down", 70, "MemcpyToHost"),
            node("r", 300, "Resize"),
            gpu("up", 30, "MemcpyFromHost"),
            gpu("b"),
        ),
        ("warning", 70 + 300 + 30, ["r"]),
    ),
    "fragmented": (
        lambda: twice(
            *(one for n in range(4) for one in (partition(n), node(f"h{n}", 200 + n, "Hardmax")))
        ),
        ("warning", 200 + 201 + 202 + 203, ["h3", "h2", "h1", "h0"]),
    ),
    "launch-time": (lambda: twice(gpu("a")), ("note", None, [])),
    "copy-wait": (
        lambda: twice(gpu("a"), gpu("up", 9000, "MemcpyFromHost")),
        ("note", 9000, ["up"]),
    ),
    "outside-nodes": (
        lambda: twice(gpu("a", kernels=[100]), outside=3000),
        ("warning", 3000 - 100, []),
    ),
    "long-gaps": (
        lambda: rule_cases.pausing_after_a_copy(5000),
        ("note", pytest.approx(5000, abs=20), ["down"]),
    ),
    "launch-bound": (
        lambda: twice(*(gpu(f"g{n}", 30 + n, kernels=[4]) for n in range(10))),
        ("warning", sum(range(30, 40)) - 10 * 4, [f"g{n}" for n in range(9, -1, -1)]),
    ),
    "warm-up": (
        lambda: built([[node("a", us), node("b", 100)] for us in (5000, 3000, 1000, 1000, 1000)]),
        ("note", (5000 + 3000) / 2 - 1000, ["a"]),
    ),
    "new-shape": (
        lambda: built(
            [[node("a", 1000)]] * 2 + [[node("a", us, inputs=LARGE)] for us in (9000, 2000, 2000)]
        ),
        ("note", 9000 - 2000, ["a"]),  # one sample is not enough for a warning
    ),
    "overlapping-runs": (lambda: overlapping(3000), ("note", 3000 - 1000, [])),
    "slow-after-idle": (
        lambda: apart([2000, 2000, 9000] * 4, [0, 0, 50_000] * 4),
        ("warning", 9000 - 2000, []),
    ),
    "stalls": (lambda: steady(100, 100, 4100, 100), ("note", 4000 / 4, ["a"])),
    "noisy": (lambda: steady(*[1000, 2500] * 5), ("warning", 1750 - 1000, [])),
    "profiler-overhead": (
        lambda: twice(*(node(f"n{n}", 4) for n in range(9)), gap=3),
        ("note", 9 * 3, []),
    ),
    "slow-startup": (lambda: built([], startup=2_500_000), ("note", None, [])),
    "arena-growth": (
        lambda: built([[node("a", 9, **arena(n))] for n in range(1, 6)]),
        ("warning", None, ["a"]),
    ),
    "oversubscribed": (
        lambda: built(
            [
                [node("a", 900, **pool(800, workers=[(run, n % 2) for n in range(3)]))]
                for run in (1, 2)
            ]
        ),
        ("warning", None, []),
    ),
    "pool-contention": (lambda: stalling(3, 20_000), ("warning", 20_000, [])),
    "serial-nodes": (
        lambda: twice(
            node("a", 6000, **pool(5000)), node("b", 3000, **pool()), node("c", 1000, **pool())
        ),
        ("note", 6000 - 5000 + 3000 + 1000, ["b", "c"]),
    ),
    "parallel-mode": (
        lambda: twice(node("a", 500), node("b", 500), gap=200, worker=7),
        ("warning", 2 * 200, []),
    ),
    "quant-overhead": (
        lambda: twice(
            node("a", 500),
            node("q", 200, "QuantizeLinear"),
            node("d", 100, "DequantizeLinear"),
            node("b", 500),
        ),
        ("warning", 200 + 100, ["q", "d"]),
    ),
    "fp16-casts": (
        lambda: twice(node("InsertedPrecisionFreeCast_x", 150, "Cast"), node("a", 900)),
        ("warning", 150, ["InsertedPrecisionFreeCast_x"]),
    ),
    "layout-overhead": (
        lambda: twice(node("t", 300, "Transpose"), node("r", 50, "ReorderInput"), node("a", 900)),
        ("warning", 300 + 50, ["t", "r"]),
    ),
    "unfused": (
        lambda: twice(
            node("c", 900, "Conv"),
            node("m", 200, "Mul", inputs="float[1,8192] float[1]", outputs="float[1,8192]"),
            node("a", 100, "Add", inputs="float[1,8192] float[1]", outputs="float[1,8192]"),
        ),
        ("warning", 200 + 100, ["m", "a"]),
    ),
    "int4-accuracy-level": (rule_cases.int4, ("note", 900, ["q"])),
    "signed-activations": (lambda: rule_cases.quantised_conv("int8"), ("note", 900, ["c"])),
    "qdq-not-fused": (
        lambda: rule_cases.between_conversions("QuantizeLinear"),
        ("warning", 900, ["c"]),
    ),
    "weights-dequantized": (lambda: rule_cases.dequantising(4101), ("warning", 400, ["dq"])),
    "costly-op": (lambda: twice(node("z", 900, "ZipMap")), ("warning", 900, ["z"])),
    "no-kv-cache": (lambda: rule_cases.growing(1), ("warning", pytest.approx(650), [])),
    "cache-round-trip": (lambda: rule_cases.generating(100), ("warning", pytest.approx(3950), [])),
    "tail-latency": (lambda: rule_cases.serving(5000), ("warning", 4500 / 20, [])),
    "denormals": (lambda: equal_convs(5000), ("warning", 5000 - 200, ["b"])),
    "memory-bound": (lambda: products(1), ("note", 9000, ["a"])),
    "worth-trying": (lambda: products(64), ("note", None, [])),
}


def test_every_rule_is_pinned():
    assert set(EXPECTED) == {rule.id for rule in RULES}


@pytest.mark.parametrize("rule", EXPECTED)
def test_severity_cost_and_nodes(rule):
    make, expected = EXPECTED[rule]
    found = finding(make(), rule)
    assert (found.severity, found.cost_us, found.nodes) == expected


def test_waiting_for_a_processor_costs_what_the_cpu_time_leaves():
    p = with_metadata([[node("a", 9997)]] * 9, run_times=RunTimes(10_000, 4000, 4000))
    found = finding(p, "noisy")
    assert (found.cost_us, "60% of the time" in found.title) == (6000, True)
