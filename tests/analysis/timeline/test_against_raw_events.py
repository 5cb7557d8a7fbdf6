"""Every bar of every track, against the file's own events as `json` reads them."""

import gzip
import json
import re
from collections import Counter

import pytest
from support import SAMPLES, as_bytes, events_of, node
from tangled import tangled_profile

import ortview
from ortview.analysis.timeline import tracks
from ortview.analysis.timeline.tree import profile_leaves

ROUNDING_US = 2  # ORT truncates both the start and the length
SAMPLE_FILES = sorted(path for path in SAMPLES.rglob("*.json*") if path.name != "application.json")


def raw_events(content):
    """Give the calls as (name, start, length, thread), the runs, and the kernels."""
    events = json.loads(gzip.decompress(content) if content.startswith(b"\x1f") else content)
    events = [one for one in events if one.get("ph") == "X"]
    calls = [
        (one["name"].removesuffix("_kernel_time"), one["ts"], one["dur"], one["tid"])
        for one in events
        if one["cat"] == "Node" and one["name"].endswith("_kernel_time")
    ]
    runs = sorted(
        (one["ts"], one["ts"] + one["dur"], one["tid"])
        for one in events
        if one["name"] == "model_run"
    )
    kernels = [one for one in events if one["cat"] in ("Kernel", "Api")]
    return calls, runs, kernels


def bars(track):
    return zip(
        track.start_us.tolist(),
        track.end_us.tolist(),
        track.call.tolist(),
        track.runs.tolist(),
        strict=True,
    )


def check_calls(trace, calls, runs):
    """Return the launch of each call, as (name, start, run)."""
    waiting, launches = Counter(call[:3] for call in calls), {}
    threads_of = {call[:2]: call[3] for call in calls}
    for track in (one for one in tracks.work_tracks(trace) if one.kind == "host"):
        for start, end, call, run in bars(track):
            name = trace.nodes["name"][trace.calls["node"][call]]
            near = [
                (name, at, end - at - cut) for at in range(start, start - 3, -1) for cut in (0, 1)
            ]
            event = next(key for key in near if waiting[key] > 0)
            waiting[event] -= 1
            launches[call] = name, event[1], run
            if run < len(runs) and trace.runs["complete"][run]:
                assert runs[run][0] <= start <= end <= runs[run][1] + ROUNDING_US
                callers = {thread for _, _, thread in runs}
                assert threads_of[event[:2]] == runs[run][2] or threads_of[event[:2]] not in callers
    assert +waiting == Counter(), "these calls are not drawn"
    return launches


def check_device(trace, kernels, runs, launches):
    lengths = Counter(one["dur"] for one in kernels)
    for track in (one for one in tracks.work_tracks(trace) if one.kind == "device"):
        for bar, (start, end, call, run) in enumerate(bars(track)):
            assert lengths[end - start] or lengths[end - start + 1]
            assert any(
                track.own_label(bar) in one["name"] or one["name"] in track.own_label(bar)
                for one in kernels
            )
            if call >= 0:
                assert launches[call][1] <= start
                assert launches[call][2] == run
                # Work may outlast its run, but it never reaches the end of the next one.
                assert run + 1 >= len(runs) or end <= runs[run + 1][1]


def check_outlines(trace, runs, launches):
    drawn = [bar for track in tracks.session_tracks(trace) for bar in bars(track) if bar[3] >= 0]
    for start, end, _, run in drawn:
        assert (
            run >= len(runs) or abs(start - runs[run][0]) + abs(end - runs[run][1]) <= ROUNDING_US
        )
    assert len(drawn) >= len(runs)
    if len(trace.device) or len(trace.layers):
        return
    starts = {(run, start): name for name, start, run in launches.values()}
    for track in tracks.module_tracks(trace):
        for bar, (start, _, _, run) in enumerate(bars(track)):
            names = [
                starts[run, at]
                for at in range(start - ROUNDING_US, start + 1)
                if (run, at) in starts
            ]
            assert names, "a module begins where none of its run's calls does"
            if all(re.match(r"/\w[^/]*/", name) and name not in trace.modules for name in names):
                assert any(
                    re.sub("/+", "/", name).startswith(track.own_label(bar)) for name in names
                )
    for track in tracks.gauge_tracks(trace):
        for start, _, call, run in bars(track):
            assert launches[call][1] <= start
            assert launches[call][2] == run


def check_tree(profile, launches):
    """Each leaf has only its own calls of the run in view, and a row those of its leaves."""
    scope = profile._scope
    rows = list(profile_leaves(scope).root().branches) if len(scope.trace.calls) else []
    for run in {0, len(scope.trace.runs) // 2}:
        for row in list(rows):
            names = set(scope.trace.nodes["name"].gather(row.leaves))
            for _, _, call, _ in bars(row.track(0, run)):
                assert call not in launches or (
                    launches[call][0] in names and launches[call][2] == run
                )
        rows += [child for row in rows for child in row.branches][:200]


def check(content):
    profile = ortview.load(content)
    trace, (calls, runs, kernels) = profile._scope.trace, raw_events(content)
    launches = check_calls(trace, calls, runs)
    check_device(trace, kernels, runs, launches)
    check_outlines(trace, runs, launches)
    check_tree(profile, launches)


@pytest.mark.parametrize("path", SAMPLE_FILES, ids=lambda path: path.name)
def test_samples(path):
    check(path.read_bytes())


def test_tangled_runs_of_concurrent_callers():
    check(tangled_profile(threads=3))


def test_the_corpus_and_the_cases(corpus, case):
    checked = 0
    for path in [*corpus.glob("*/*.json*"), *case("six_callers").parent.glob("**/*.json.gz")]:
        try:
            calls = raw_events(path.read_bytes())[0]
            is_plain = ortview.load(path)._scope.trace.events and all(name for name, *_ in calls)
        except (ValueError, KeyError, TypeError, AttributeError, ortview.OrtviewError):
            continue  # only ortview can read it, so there is nothing to check it against
        if is_plain:
            print(path.name)
            check(path.read_bytes())
            checked += 1
    assert checked > 100


def on_a_device(shift_us, drift=0.0):
    events = events_of(
        [[node("a", 50, on="CUDA", kernels=[200]), node("out", 400, "MemcpyToHost", "CUDA")]] * 4
    )
    for one in events:
        if one["cat"] == "Kernel":
            one["ts"] += shift_us + int(one["ts"] * drift)
    return events


@pytest.mark.parametrize(
    ("shift_us", "drift"), [(-6_000_000, 0), (-300, 0), (700, 0), (6_000_000, 0), (6_000_000, 0.4)]
)
def test_a_device_clock_is_aligned_from_either_side(shift_us, drift):
    content = as_bytes(on_a_device(shift_us, drift))
    check(content)
    (device,) = [
        one
        for one in tracks.work_tracks(ortview.load(content)._scope.trace)
        if one.kind == "device"
    ]
    runs = raw_events(content)[1]
    assert [
        runs[run][0] <= start and end <= runs[run][1] for start, end, _, run in bars(device)
    ] == [True] * 4


def test_work_that_fits_no_run_is_not_drawn():
    events = on_a_device(6_000_000)
    for one in events:
        one["dur"] *= 9 if one["cat"] == "Kernel" else 1
    profile = ortview.load(as_bytes(events))
    assert [notice.id for notice in profile.warnings] == ["device-clock"]
    assert {track.kind for track in tracks.work_tracks(profile._scope.trace)} == {"host"}
