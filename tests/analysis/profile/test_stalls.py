"""One interrupted call must decide nothing, and work that really varies is no stall."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SAMPLES, built, cases, finding, node, retimed

import ortview
from ortview.analysis.profile.budget import budget

HEALTHY = [(SAMPLES / name).read_bytes() for name in ("mnist_cnn.json", "loop.json")]


def with_one(odd_run, usual_run, runs=9):
    return built([usual_run] * 4 + [odd_run] + [usual_run] * (runs - 5))


def outliers(profile):
    return [(row["run"], row["name"], row["excess_us"]) for row in profile.to_dict()["stalls"]]


def test_a_stall_is_named_set_aside_and_still_adds_up():
    p = with_one([node("a", 500), node("b", 9022)], [node("a", 500), node("b", 22)]).select("all")
    found = p.to_dict()
    assert (found["slowest"], outliers(p)) == (["a", "b"], [(4, "b", 9000)])
    assert p.nodes()["self_us"].to_list() == [9 * 500, 9 * 1022]
    assert budget(p._scope).total_us == found["runs"]["total_us"]
    assert p.nodes()["run_time_us"].to_list() == [500, 22]
    assert "b took 9.02 ms in run 4 (usually 22 µs)" in finding(p, "stalls").title


def test_a_long_steady_node_stalls_at_a_lower_ratio():
    assert outliers(with_one([node("a", 9000)], [node("a", 3000)])) == [(4, "a", 6000)]
    assert outliers(with_one([node("a", 5000)], [node("a", 3000)])) == []


def test_a_stall_on_the_device():
    def run(kernel_us):
        return [
            node("a", 9, on="CUDA", kernels=[kernel_us]),
            node("b", 9, on="CUDA", kernels=[200]),
        ]

    assert with_one(run(9000), run(50)).to_dict()["slowest"] == ["b", "a"]


def test_shapes_that_never_repeat_are_judged_by_size():
    def step(length, time_us):
        sizes = {"activation_size": str(4 * length), "output_size": str(4 * length)}
        return [node("a", time_us, inputs=f"float[{length}]", **sizes)]

    p = built([step(1000 + 2 * n, 9000 if n == 5 else 100) for n in range(9)])
    assert outliers(p) == [(5, "a", 8900)]


@pytest.mark.parametrize(
    ("odd", "usual"),
    [
        (node("a", 900), node("a", 20)),
        (node("a", 9000, inputs="float[64,8192]", activation_size="9000000"), node("a", 100)),
        (node("a", 9000, "NonMaxSuppression"), node("a", 100, "NonMaxSuppression")),
        (
            node("l", 9000, "Loop", inside=[[node("b", 50)]] * 90),
            node("l", 200, "Loop", inside=[[node("b", 50)]] * 2),
        ),
    ],
    ids=["under a millisecond", "another shape", "by value", "a longer loop"],
)
def test_work_that_varies_is_no_stall(odd, usual):
    assert outliers(with_one([odd], [usual])) == []


def test_a_node_that_alone_is_often_slow_varies_by_itself():
    runs = [[node("a", 9000 if n % 3 == 2 else 100), node("b", 5000)] for n in range(15)]
    assert outliers(built(runs)) == []


@settings(max_examples=cases(25))
@given(st.sampled_from(HEALTHY), st.data())
def test_planted_stalls_move_neither_the_top_nor_the_verdict(raw, data):
    healthy = ortview.load(raw)
    # A stall in the first warm run would only lengthen the warm-up.
    calls = healthy.select(healthy.to_dict()["runs"]["selected"][1:]).calls()
    starts = calls.filter(calls["op"] != "Loop")["start_us"].to_list()
    planted = data.draw(
        st.dictionaries(
            st.sampled_from(starts), st.integers(4_000, 200_000), min_size=1, max_size=3
        )
    )
    stalled = ortview.load(retimed(raw, lambda event: planted.get(event["ts"], 0)))
    names = {e["name"] for e in json.loads(raw) if e["cat"] == "Node" and e["ts"] in planted}

    assert stalled.to_dict()["slowest"][0] == healthy.to_dict()["slowest"][0]
    assert stalled.ops()["op"][0] == healthy.ops()["op"][0]
    assert ortview.compare(healthy, stalled).verdict == ortview.compare(healthy, healthy).verdict
    assert {f"{name}_kernel_time" for name in finding(stalled, "stalls").nodes} >= names
    assert finding(stalled, "noisy") is None
