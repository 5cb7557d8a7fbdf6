"""Phases, selections and shapes."""

from contextlib import suppress

import numpy as np
import onnx_models
import pytest
from support import as_bytes, built, chain, event, new_session, node, ones, recorded, steady

import ortview


@pytest.mark.parametrize(
    ("times_us", "warm_up"),
    [
        ([100] * 5, 0),
        ([151, 100, 100], 1),
        ([150, 100, 100], 0),
        ([900] * 4 + [100] * 9, 4),
        ([100, 900, 100, 100], 0),
        ([900], 0),
    ],
)
def test_warm_up_is_the_leading_slow_runs(times_us, warm_up):
    assert steady(*times_us).runs()["phase"].to_list() == ["warm-up"] * warm_up + ["steady"] * (
        len(times_us) - warm_up
    )


@pytest.mark.parametrize(("first_us", "phase"), [(400, "steady"), (600, "warm-up")])
def test_a_first_run_of_its_own_shape_must_stand_out_more(first_us, phase):
    p = built([[node("a", first_us, inputs="float[9]")]] + [[node("a", 100)]] * 3)
    assert p.runs()["phase"][0] == phase


def test_replays_give_latency_and_the_capture_gives_nodes():
    p = built([[node("a", 500, on="CUDA")], [], [], []], outside=30)
    assert p.runs()["phase"].to_list() == ["warm-up", "replay", "replay", "replay"]
    assert (p.to_dict()["runs"]["median_us"], p.nodes()["self_us"].to_list()) == (30, [500])
    assert "from run 0, in which the graph was captured" in " ".join(repr(p).split())


@pytest.mark.parametrize(
    ("selection", "runs"),
    [
        (None, [1, 2, 3, 4]),
        ("all", [0, 1, 2, 3, 4]),
        ("warm-up", [0]),
        (3, [3]),
        ("-1", [4]),
        ("1:3", [1, 2]),
        (":-3", [0, 1]),
        ("0,3", [0, 3]),
        ([4, 1], [1, 4]),
        (slice(3, None), [3, 4]),
    ],
)
def test_selections(selection, runs):
    assert steady(900, 100, 100, 100, 100).select(selection).to_dict()["runs"]["selected"] == runs


@pytest.mark.parametrize(
    ("selection", "said"),
    [
        ("9", "runs 0 to 2"),
        ("decode", "no decode runs"),
        ("2:1", "selects no run"),
        ("x", "not a selection"),
        (1.5, "not a selection"),
    ],
)
def test_bad_selections(selection, said):
    with pytest.raises(ortview.OrtviewError, match=said):
        steady(1, 1, 1).select(selection)


def test_the_header_says_what_was_left_out_and_what_is_cold():
    assert "2 of 3 runs (1 warm-up run excluded)" in repr(steady(900, 100, 100))
    assert "1 run, with no warm-up before it" in repr(steady(900))


def test_latency_by_input_shape():
    raw = recorded(chain("ab"), [ones(n) for n in (5, 5, 5, 5, 900, 5, 900, 900)])
    groups = ortview.load(raw).to_dict()["shapes"]
    assert [group["inputs"] for group in groups] == ["float[5]", "float[900]"]
    assert groups[1]["runs"] == 3


def decoder():
    b = onnx_models.Builder()
    x = b.linear("/q", b.input("x", [1, "tokens", 8]), 8, 8)
    cache = b.add("Concat", "/Concat", b.input("past", [1, "past", 8]), x, axis=1)
    return b.model(cache, b.add("Tanh", "/Tanh", x))


def test_a_decoder_with_two_prompts():
    steps = [(12, 0), *((1, 12 + n) for n in range(5)), (7, 0), *((1, 7 + n) for n in range(4))]
    feeds = [ones(1, tokens, 8) | ones(1, past, 8, name="past") for tokens, past in steps]
    p = ortview.load(recorded(decoder(), feeds))
    assert p.runs()["phase"].to_list() == ["prefill", *["decode"] * 5, "prefill", *["decode"] * 4]
    assert p.runs()["context"].to_list() == [tokens + past for tokens, past in steps]
    decoding, steps_us = p.to_dict()["decoding"], p.runs().filter("selected")["dur_us"]
    assert (decoding["prompts"], decoding["steps_per_second"]) == (
        2,
        pytest.approx(1e6 / np.mean(steps_us.to_list())),
    )


def test_a_sweep_over_lengths_is_no_decoder():
    feeds = [ones(1, n, 8) | ones(1, 0, 8, name="past") for n in range(1, 9)]
    assert ortview.load(recorded(decoder(), feeds)).to_dict()["decoding"] is None


def test_a_failed_run_is_named(tmp_path):
    b = onnx_models.Builder()
    x = b.add("Reshape", "reshape", b.input("x", ["n"]), b.constant([2, 2]))
    session = new_session(b.model(b.add("Softmax", "softmax", x)), tmp_path, log_severity_level=4)
    for size in (4, 5, 4):
        with suppress(Exception):
            session.run(None, ones(size))
    p = ortview.load(session, runs="all")
    assert (
        p.to_dict()["runs"]["stopped_early"],
        "1 of 3 runs failed (1), at reshape" in repr(p),
    ) == ([1], True)
    assert p.select("0,2").to_dict()["runs"]["stopped_early"] == []


def speech(tokens, frames):
    """Like text to speech: how many frames there are depends on the values of the input."""
    ids, sound = f"int64[1,{tokens}]", f"float[1,1,{frames}]"
    return [
        node("embed", 100, "Gather", inputs=ids, outputs="float[1,1,64]"),
        node("norm", 100, "Tanh", inputs="float[1,1,64]"),
        node("expand", 100, "Expand", inputs="float[1,1,64]", outputs=sound),
        node("vocoder", 100, "Conv", inputs=sound),
    ]


def test_lengths_inside_are_neither_inputs_nor_a_decoders_cache():
    found = built([speech(128, frames) for frames in (1, 2, 3, 4, 1, 2, 3)]).to_dict()
    assert (list(found["runs"]["phases"]), found["decoding"]) == (["steady"], None)
    assert [(row["inputs"], row["runs"]) for row in found["shapes"]] == [("int64[1,128]", 7)]


def test_input_shapes_are_those_of_the_inputs():
    p = built([speech(tokens, frames) for tokens, frames in ((9, 40), (20, 77), (9, 41), (20, 80))])
    assert [(row["inputs"], row["runs"]) for row in p.to_dict()["shapes"]] == [
        ("int64[1,9]", 2),
        ("int64[1,20]", 2),
    ]


def generation(prompts, step_us):
    def run(tokens, context, time_us):
        return [
            node(
                "embed",
                time_us,
                "Gather",
                inputs=f"int64[1,{tokens}]",
                outputs=f"float[1,{tokens},8]",
            ),
            node("mask", 0, "Cast", inputs=f"int64[1,{context}]", outputs=f"float[1,{context}]"),
        ]

    runs = []
    for tokens, time_us in zip(prompts, step_us, strict=True):
        runs += [run(tokens, tokens, 100 * tokens)]
        runs += [run(1, tokens + step, time_us) for step in range(1, 5)]
    return built(runs, gap=0, outside=0)


def test_prompts_keep_their_own_lengths_and_steps_follow_the_selection():
    p = generation([16, 128, 512], [1000, 1000, 2000])
    found = p.to_dict()["decoding"]
    assert [(row["tokens"], row["tokens_per_s"]) for row in found["by_prompt_length"]] == [
        (16, 10_000),
        (128, 10_000),
        (512, 10_000),
    ]
    assert found["steps_per_second"] == 750
    assert p.select("11:").to_dict()["decoding"]["steps_per_second"] == 500
    assert "steps/s" not in repr(p.select("prefill"))


def test_concurrent_runs_in_parallel_mode_each_get_their_nodes():
    events = []
    for run in range(3):
        for index, name in enumerate("ab"):
            args = node(name, 0)["args"] | {"node_index": str(index)}
            events.append(
                event(f"{name}_kernel_time", 100 + 200 * run + 90 * index, 80, "Node", 9, **args)
            )
        events.append(event("model_run", run, 300 + 200 * run, tid=run + 1))
    runs = ortview.load(as_bytes(events)).runs()
    assert runs.select("phase", "calls").rows() == [("steady", 2)] * 3
