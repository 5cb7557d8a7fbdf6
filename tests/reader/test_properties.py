import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FALLBACK, as_bytes, cases, events_of, node, pool

from ortview.analysis.profile.scope import Scope
from ortview.reader import decode
from ortview.reader.read import read
from ortview.reader.repair import recover
from ortview.reader.split import Chunk
from ortview.views.profile.document import summary

leaves = st.builds(
    node,
    st.text(max_size=6) | st.sampled_from(['{"cat" : "x', '","args" : {', "/a/b.0/c"]),
    st.integers(0, 900),
    st.sampled_from(["MatMul", "Add", "MemcpyToHost", "Shape"]),
    st.sampled_from(["CPU", "CUDA"]),
)
loops = st.lists(leaves, min_size=1, max_size=2).map(
    lambda body: node("loop", 5000, "Loop", inside=[body] * 2)
)
profiles = st.lists(st.lists(leaves | loops, max_size=5), min_size=1, max_size=5).map(
    lambda runs: as_bytes(events_of(runs))
)


def figures(source, **settings):
    return summary(Scope.of(read([source], **settings), "all")) | {"file": None}


@given(profiles)
def test_the_fast_and_the_tolerant_paths_agree(raw):
    fast = figures(raw)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            decode,
            "_events",
            lambda data, batch: recover(Chunk(bytes(data), False), batch.damage)[0],
        )
        assert figures(raw) == fast


@given(profiles, st.integers(1, 3000))
def test_the_result_does_not_depend_on_chunk_size(raw, size):
    assert figures(raw, stretch_bytes=size) == figures(raw)


@settings(max_examples=cases(5))
@given(st.integers(1, 3), st.integers(500, 200_000), st.booleans())
@pytest.mark.slow
def test_nor_on_workers(count, size, is_file):
    source = FALLBACK if is_file else FALLBACK.read_bytes()
    assert figures(source, stretch_bytes=size, worker_count=count) == figures(
        FALLBACK, worker_count=0
    )


@given(profiles)
def test_the_budget_adds_up(raw):
    found = figures(raw)
    assert sum(found["budget"].values()) == pytest.approx(found["runs"]["total_us"])
    assert min(found["budget"].values()) >= 0


def test_a_cut_at_any_byte_keeps_every_whole_event():
    raw = as_bytes(events_of([[node("é", 5, **pool(3))]]))
    ends = [found.end() for found in re.finditer(rb"\}(?=,?\n)", raw)]
    for cut in range(ends[0], ends[-1] + 1, 10 // cases(10)):
        trace = read([raw[:cut]])
        assert trace.events == sum(end <= cut for end in ends)
        assert [notice.id for notice in trace.warnings] == ["cut-off"]


@settings(max_examples=cases(50))
@given(st.randoms(use_true_random=True))
def test_mutations_end_in_a_result_or_an_ortview_error(rng):
    import fuzz

    assert fuzz.outcome(fuzz.mutated(rng.choice(fuzz.seeds()), rng)) in ("result", "refused")
