"""The figures in the public tables, on profiles small enough to add up by hand."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    SAMPLES,
    built,
    node,
)

import ortview
from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.viewport import Viewport, Window, run_window
from ortview.core.ort import providers
from ortview.core.ort.ops import OPENED_PARTITION
from ortview.render import palette


def test_a_short_call_never_vanishes_from_a_track():
    trace = built(
        [[node("a", 100_000, on="CUDA"), node("b", 1), node("c", 100_000, on="CUDA")]]
    )._scope.trace
    track, window = tracks.work_tracks(trace)[-1], run_window(trace, 0)
    filled, bars = track.cells(window, 50)
    assert np.count_nonzero(bars >= 0) == 1
    assert filled.sum() * window.span_us / 50 == pytest.approx(1)


def test_overlapping_device_events_keep_their_own_times():
    trace = built([[node("a", 50, on="CUDA", kernels=[300, 200])]])._scope.trace
    found = [track for track in tracks.work_tracks(trace) if track.kind == "device"]
    assert sorted(int(track.end_us[0] - track.start_us[0]) for track in found) == [200, 300]


moves = st.one_of(
    st.tuples(st.just("pan"), st.floats(-3, 3)),
    st.tuples(st.just("zoom"), st.floats(1e-6, 50), st.floats(0, 1000)),
    st.tuples(st.just("centre_on"), st.floats(-1e4, 1e4), st.floats(1, 1e5)),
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


@pytest.mark.parametrize("path", sorted(SAMPLES.rglob("*.json*")), ids=lambda path: path.name)
def test_module_bars_nest_as_the_names_of_their_nodes_do(path):
    if path.name == "application.json":
        return
    profile = ortview.load(path)
    levels = tracks.module_tracks(profile._scope.trace, 1)
    for outer, inner in pairwise(levels):
        parents = np.searchsorted(outer.start_us, inner.start_us, "right") - 1
        for bar, parent in enumerate(parents):
            if inner.end_us[bar] > inner.start_us[bar]:
                assert inner.end_us[bar] <= outer.end_us[parent]
                assert inner.own_label(bar).startswith(outer.own_label(parent))
    calls = profile.select("all").calls().filter(pl.col("op") != OPENED_PARTITION, depth=0)
    assert len(calls) or len(profile.layers())
    for track in levels if not len(profile._scope.trace.device) else ():
        middles_us = (calls["start_us"] + calls["dur_us"] / 2).to_numpy()
        bars = np.searchsorted(track.start_us, middles_us, "right") - 1
        for module, middle_us, bar in zip(calls["module"], middles_us, bars, strict=True):
            if bar >= 0 and middle_us < track.end_us[bar]:
                assert module.startswith(track.own_label(bar))


def test_a_colour_means_one_thing():
    of_providers = {record.colour for record in providers._RECORDS} - {None, ""}
    groups = [of_providers, set(palette.BY_CATEGORY.values()), set(palette.SESSIONS)]
    assert len(set().union(*groups)) == sum(map(len, groups))
