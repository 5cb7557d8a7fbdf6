import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    FP32,
    INT8,
    as_bytes,
    built,
    cli,
    events_of,
    node,
    pool,
    retimed,
    steady,
    with_metadata,
)

import ortview
from ortview.core.metadata import RunTimes


def jittered(scale=1.0, runs=20, spread=0.01, seed=0, first=1.0, **more):
    rng = np.random.default_rng(seed)
    factors = [first] + [1] * 5
    return built(
        [
            [
                node(f"/n{n}", round(1000 * scale * f * rng.lognormal(0, spread)), **more)
                for n, f in enumerate(factors)
            ]
            for _ in range(runs)
        ]
    )


def caveats(found):
    return [caveat.id for caveat in found.caveats]


@pytest.mark.parametrize(
    ("b", "verdict", "said"),
    [
        ({}, "same", []),
        ({"scale": 1.03}, "same", []),
        ({"first": 2.2}, "slower", []),
        ({"first": 0.2}, "faster", []),
        ({"scale": 1.2}, "unclear", ["like-shift"]),
        ({"scale": 3.4}, "unclear", ["like-shift"]),
        ({"scale": 1 / 3.4}, "unclear", ["like-shift"]),
        ({"scale": 3.7}, "slower", []),
        ({"scale": 1.2, "op": "Gemm"}, "slower", []),
        ({"scale": 1.2, "on": "CUDA"}, "slower", ["launch-time"]),
        ({"scale": 1.2, "inputs": "float[2,8192]"}, "slower", ["shapes"]),
        ({"first": 9, "runs": 4}, "unclear", ["few-runs"]),
        ({"scale": 9, "spread": 0.9, "op": "Gemm"}, "slower", ["noisy"]),
        ({"scale": 2, "spread": 0.9, "op": "Gemm"}, "unclear", ["noisy"]),
    ],
)
def test_the_rule(b, verdict, said):
    found = ortview.compare(jittered(), jittered(seed=1, **b))
    assert (found.verdict, caveats(found)) == (verdict, said)
    assert bool(found.to_dict()["advice"]) == (verdict == "unclear")


def test_a_wide_interval_is_unclear():
    assert (
        ortview.compare(steady(*[900, 1000, 1100] * 2), steady(*[900, 1020, 1100] * 2)).verdict
        == "unclear"
    )


def test_the_smallest_change_can_be_set():
    assert ortview.compare(jittered(), jittered(first=1.2), min_change=0.01).verdict == "slower"


def test_a_new_pool_size_is_called_out_and_keeps_the_verdict():
    found = ortview.compare(jittered(), jittered(0.8, **pool()))
    assert (found.verdict, caveats(found)) == ("faster", ["pool-size"])
    assert found.nodes()["speedup"].to_list() == pytest.approx([1.25] * 6, rel=0.01)


def test_hundreds_of_unchanged_rows_are_within_the_noise():
    def noisy(seed, first):
        rng = np.random.default_rng(seed)
        return built(
            [
                [node(f"/n{n}", round(rng.normal(500 if n else first, 80))) for n in range(300)]
                for _ in range(10)
            ]
        )

    assert ortview.compare(noisy(0, 500), noisy(1, 900)).nodes().filter(within_noise=False)[
        "name"
    ].to_list() == ["/n0"]


def slowed(path, target, extra_us):
    target.write_bytes(retimed(path.read_bytes(), extra_us))
    return target


def test_one_slower_node_of_a_real_profile_fails_the_gate(tmp_path):
    name, run_us = (
        "/encoder/layer.3/attention/self/Softmax",
        ortview.load(FP32).to_dict()["runs"]["median_us"],
    )
    b = slowed(
        FP32,
        tmp_path / "b.json",
        lambda e: round(run_us * 0.2) if e["name"].startswith(name) else 0,
    )
    result = cli("compare", FP32, b, "--fail-above", "5%", "--format", "json")
    assert (result.status, result.json["verdict"], result.json["rows"][0]["b"]) == (
        1,
        "slower",
        [name],
    )
    assert cli("compare", FP32, b, "--fail-above", "25%").status == 0


def test_everything_slower_fails_the_gate_only_when_much_slower(tmp_path):
    much, little = (
        slowed(FP32, tmp_path / f"{f}.json", lambda e, f=f: round(e["dur"] * f)) for f in (4, 0.5)
    )
    assert cli("compare", FP32, much, "--fail-above", "5%").status == 1
    unclear = cli("compare", FP32, little, "--fail-above", "5%")
    assert (unclear.status, "undecided" in unclear.err) == (3, True)
    assert cli("compare", FP32, little, "--fail-above", "5%", "--fail-unclear").status == 1


def test_an_unusable_side_is_named(here):
    (here / "empty.json").touch()
    assert cli("compare", FP32, "empty.json").err.startswith("ortview: B: empty.json is empty")
    with pytest.raises(ortview.OrtviewError, match=r"^A: .* no runs"):
        ortview.compare(built([]), FP32)


def test_two_selections_of_one_file():
    assert ortview.compare(steady(900, 100, 100)).ratio == pytest.approx(1 / 9)
    assert ortview.compare(steady(100, 100, 300), a_runs=1, b_runs=2).ratio == 3


def test_findings_that_came_and_went():
    found = ortview.compare(
        built([[node("a", 900, "Transpose")]] * 2), built([[node("a", 900, on="CUDA")]] * 2)
    ).to_dict()["findings"]
    assert [one["id"] for one in found["came"]] == ["launch-time"]
    assert "layout-overhead" in [one["id"] for one in found["went"]]


graphs = st.lists(
    st.tuples(
        st.sampled_from(
            [
                "/l.0/a",
                "/l.0/a_quant",
                "/l.0/b",
                "/l.1/a",
                "/l.1/a/MatMulAddFusion",
                "Gelu",
                "Gelu_token_1",
                "Add_3",
                "/l.0/a_output_0_QuantizeLinear",
            ]
        ),
        st.sampled_from(["MatMul", "Gemm", "Add", "Gelu", "DynamicQuantizeLinear"]),
        st.integers(1, 500),
    ),
    min_size=1,
    max_size=7,
    unique_by=lambda described: described[0],
)
sides = st.builds(
    lambda graph, extras: built(
        [[node(name, us + extra, op) for name, op, us in graph] for extra in extras]
    ),
    graphs,
    st.lists(st.integers(0, 40), min_size=1, max_size=7),
)


@given(sides, sides)
def test_the_changes_add_up(a, b):
    found = ortview.compare(a, b).to_dict()
    for table in ("rows", "by_op", "by_module", "by_provider"):
        total_us = sum(row["delta_us"] for row in found[table]) + found["other_delta_us"]
        assert total_us == pytest.approx(found["b_us"] - found["a_us"], abs=1e-6)
    for side, profile in (("a", a), ("b", b)):
        assert sorted(name for row in found["rows"] for name in row[side]) == sorted(
            profile.nodes()["name"]
        )


@given(sides, sides)
def test_swapping_mirrors_the_result(a, b):
    there, back = ortview.compare(a, b), ortview.compare(b, a)
    assert back.verdict == {"faster": "slower", "slower": "faster"}.get(
        there.verdict, there.verdict
    )
    assert back.ratio == pytest.approx(1 / there.ratio)
    if there.ratio_interval:
        assert back.ratio_interval == pytest.approx([1 / end for end in there.ratio_interval[::-1]])
    mirrored = [
        (b, a, -delta_us, noise)
        for a, b, delta_us, noise in back.nodes()
        .select("a", "b", "delta_us", "within_noise")
        .rows()
    ]
    assert sorted(there.nodes().select("a", "b", "delta_us", "within_noise").rows()) == sorted(
        mirrored
    )


def test_noise_cannot_explain_why_the_quiet_side_is_slower():
    noisy = built([[node("a", 1000 + 1500 * (n % 2))] for n in range(21)])
    assert ortview.compare(noisy, built([[node("b", 1400, "Gemm")]] * 20)).verdict == "unclear"
    assert ortview.compare(noisy, built([[node("b", 3000, "Gemm")]] * 20)).verdict == "slower"


def preempted(run):
    """The long call is always interrupted, and one short one in each run."""
    short = [node(f"s{n}", 9000 if n == run % 20 else 200, "Add") for n in range(20)]
    return [node("long", 30_000, "Conv"), *short]


def test_steady_preemption_is_recognised():
    quiet = built(
        [[node("long", 7000, "Conv")] + [node(f"s{n}", 200, "Add") for n in range(20)]] * 20
    )
    found = ortview.compare(quiet, built([preempted(run) for run in range(20)]))
    assert (found.verdict, found.ratio > 3.5) == ("unclear", True)
    assert "in 20 of 20 runs, some node took far longer than usual" in found.caveats[0].message
    assert "as estimated for a quiet machine" in repr(found)


def test_cpu_time_shows_preemption_that_the_events_cannot():
    def side(wall_us, cpu_us, op="Conv"):
        return with_metadata(
            [[node("a", wall_us, op)]] * 9, run_times=RunTimes(wall_us, cpu_us, cpu_us)
        )

    assert ortview.compare(side(10_000, 10_000), side(50_000, 11_000)).verdict == "unclear"
    assert ortview.compare(side(10_000, 10_000), side(50_000, 50_000)).verdict == "slower"
    assert ortview.compare(side(50_000, 11_000), side(50_000, 50_000, "Gemm")).verdict == "slower"


def test_one_model_file_must_change_much_to_be_slower():
    def side(conv_us, sha256):
        run = [node("c", conv_us, "Conv"), node("r", 100, "Relu"), node("s", 100, "Softmax")]
        return with_metadata([run] * 9, model_sha256=sha256)

    assert ortview.compare(side(1000, "a"), side(1500, "b")).verdict == "slower"
    assert ortview.compare(side(1000, "a"), side(1500, "a")).verdict == "unclear"
    assert ortview.compare(side(1000, "a"), side(2500, "a")).verdict == "slower"


def test_rows_are_of_device_time_where_a_side_has_it():
    found = ortview.compare(
        built([[node("a", 1000)]] * 5),
        built([[node("a", 20, on="WebGpu", kernels=[9000])]] * 5, outside=9500),
    )
    assert found.ops().select("name", "delta_us").rows() == [("MatMul", 8000)]


def test_by_op_says_what_an_op_became():
    first = ortview.compare(FP32, INT8).ops().row(0, named=True)
    assert (first["name"], first["change"][:30]) == ("MatMul", "36 became MatMulIntegerToFloat")
    assert 2 < first["speedup"] < 3


def test_a_stall_does_not_lead_the_changes():
    assert ortview.compare(FP32, INT8).nodes()["speedup"][0] == pytest.approx(3.2, abs=0.1)


def test_files_of_one_name_are_told_apart(here):
    for folder in ("main/out", "branch/out"):
        (here / folder).mkdir(parents=True)
        (here / folder / "p.json").write_bytes(as_bytes(events_of([[node("a", 9)]])))
    text = cli("compare", "main/out/p.json", "branch/out/p.json").out
    assert ("A main/out/p.json" in text, "B branch/out/p.json" in text) == (True, True)


def test_the_nodes_that_did_not_change_show_what_the_machine_did():
    def side(scale, last):
        return built([[*(node(f"n{n}", 1000 * scale) for n in range(4)), last]] * 9)

    a = side(1, node("x", 1000, "Add"))
    assert ortview.compare(a, side(2, node("y", 2000, "Gelu"))).verdict == "unclear"
    assert ortview.compare(a, side(2, node("y", 5000, "Gelu"))).verdict == "slower"
