"""Tracks, windows and the tree, on profiles small enough to work out by hand."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    built,
    node,
)

from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.track import cell_contents
from ortview.analysis.timeline.tree import profile_leaves
from ortview.analysis.timeline.viewport import Viewport, Window, run_window
from ortview.core.ort import providers
from ortview.render import palette


def test_a_short_call_never_vanishes_from_a_track():
    trace = built(
        [[node("a", 100_000, on="CUDA"), node("b", 1), node("c", 100_000, on="CUDA")]]
    )._scope.trace
    track, window = tracks.work_tracks(trace)[-1], run_window(trace, 0)
    (filled,), (bars,) = cell_contents([track], window, 50)
    assert np.count_nonzero(bars >= 0) == 1
    assert filled.sum() * window.span_us / 50 == pytest.approx(1)


def test_overlapping_device_events_keep_their_own_times():
    trace = built([[node("a", 50, on="CUDA", kernels=[300, 200])]])._scope.trace
    found = [track for track in tracks.work_tracks(trace) if track.kind == "device"]
    assert sorted(int(track.end_us[0] - track.start_us[0]) for track in found) == [200, 300]


moves = st.one_of(
    st.tuples(st.just("pan"), st.floats(-3, 3)),
    st.tuples(st.just("zoom"), st.floats(1e-6, 50), st.floats(0, 1000)),
)


@given(st.lists(moves))
def test_a_viewport_stays_within_its_bounds(steps):
    viewport = Viewport(Window(100, 900))
    for method, *arguments in steps:
        getattr(viewport, method)(*arguments)
        assert 100 - 1e-6 <= viewport.window.start_us <= viewport.window.end_us - 0.999 <= 900


def test_zooming_keeps_its_centre_in_place():
    viewport = Viewport(Window(0, 1000))
    viewport.zoom(0.1, about_us=200)
    assert (viewport.window, viewport.time_at(0.2)) == ((180, 280), 200)


def test_a_colour_means_one_thing():
    of_providers = {record.colour for record in providers._RECORDS} - {None, ""}
    groups = [of_providers, set(palette.BY_CATEGORY.values()), set(palette.SESSIONS)]
    assert len(set().union(*groups)) == sum(map(len, groups))


def outline(nodes, depth=2):
    """List the titles of a tree's first levels."""

    def titles(row):
        below = row.branches if row.depth + 1 < depth else []
        return [
            text
            for child in below
            for text in [f"{'  ' * child.depth}{child.title}", *titles(child)]
        ]

    return titles(profile_leaves(built([nodes] * 2)._scope).root())


def test_repeated_layers_fold_and_unlike_ones_do_not():
    layers = [
        node(f"/net/blocks/{n}/{part}/MatMul", 100) for n in range(3) for part in ("attn", "mlp")
    ]
    stages = [
        node(f"/net/stage.{n}/{op}_{k}", 100, op)
        for n, op in enumerate(["Conv", "Resize", "Add"])
        for k in "ab"
    ]
    assert outline([*layers, *stages], 1) == ["blocks ×3", "stage.0", "stage.1", "stage.2"]
    assert outline(layers)[:2] == ["attn", "  0/attn/MatMul"]


def test_a_model_without_module_names_is_divided_at_its_repeats():
    ops = ["Gather", "Cast", *["MatMul", "Add", "Relu"] * 4, "Softmax", "ArgMax"]
    nodes = [node(f"n{n}", 100, op) for n, op in enumerate(ops)]
    assert outline(nodes, 1) == ["nodes 0–1", "3-op block ×4", "nodes 14–15"]


def test_small_siblings_share_a_row_that_opens():
    nodes = [node(f"/m/n{n}", 5000 if n == 7 else 5, "Add") for n in range(40)]
    assert outline(nodes)[:3] == ["n7", "39 smaller parts", "  n0"]


@given(
    st.lists(
        st.lists(st.sampled_from(["a", "b.0", "b.1", "0", "1", "12", ""]), max_size=4),
        min_size=1,
        max_size=30,
    )
)
def test_every_node_has_one_leaf_and_no_row_is_a_bare_number(paths):
    nodes = [
        node("/".join(["", *path, f"n{n}"]), 1 + n**3, ["Add", "Mul"][n % 2])
        for n, path in enumerate(paths)
    ]
    rows, leaves = list(profile_leaves(built([nodes])._scope).root().branches), []
    for row in rows:
        rows += row.branches
        leaves += row.leaves.tolist() if row.is_leaf else []
        assert not re.fullmatch(r"[\d*]*( ×\d+)?", row.title)
    assert sorted(leaves) == list(range(len(nodes)))
