"""The search's decisions. Only the slow part is replaced: a bench looks its times up."""

import math
from dataclasses import replace
from pathlib import Path

import pytest
from support import built, node

from ortview.analysis.comparison.measured import Difference, OutputCheck, SideTimes, Timing
from ortview.core import processes
from ortview.core.ort import providers
from ortview.core.ort.settings import Settings
from ortview.core.statistics import Estimate
from ortview.recording.machine import availability
from ortview.recording.machine.availability import Build
from ortview.recording.model.session_process import OutOfTime, Workload
from ortview.render import console
from ortview.tuning.attempt import Status
from ortview.tuning.bench import Built, calibration_numbers, skipped_numbers
from ortview.tuning.candidates import declared
from ortview.tuning.candidates.candidate import Situation
from ortview.tuning.model import ModelResult
from ortview.tuning.planning import SearchOptions
from ortview.tuning.schedule import run_searches
from ortview.tuning.search import Search
from ortview.tuning.views import search as search_view

NODES = [node("m", 600), node("c", 200, "Conv"), node("a", 200, "Add")]
CUDA = "CUDAExecutionProvider"


class TableBench:
    """`ratios` and `errors` are by a change's name, and a ratio may also be of a combination.
    `lucky` ratios show only in a brief timing. An error of None is an unchecked output."""

    round_s, screening_s, loading_s, run_s = 1.0, 1.0, 0.5, 0.001

    def __init__(
        self, ratios=(), errors=(), lucky=(), build_s=1, nodes=NODES, removed=(), threads=None
    ):
        self.ratios, self.errors, self.lucky = dict(ratios), dict(errors), dict(lucky)
        self.build_s, self.nodes, self.removed = build_s, nodes, removed
        self.baseline = Workload(b"", Settings(threads=threads))
        self.clock, self.deadline_s = [0.0], math.inf
        self.screened, self.timed, self.calibration = [], [], []

    def set_deadline(self, deadline_s=math.inf):
        self.deadline_s = deadline_s

    def _spend(self, seconds):
        if self.clock[0] + seconds > self.deadline_s:
            self.clock[0] = max(self.deadline_s, self.clock[0])
            raise OutOfTime("The budget ran out.")
        self.clock[0] += seconds

    def profile(self, attempt):
        return Situation(built([self.nodes] * 3)._scope, attempt.settings, real_input_sets=9)

    def build(self, attempt):
        self._spend(self.build_s)
        return Built(Path(), True, self.removed)

    def forget(self, attempt):
        pass

    def calibrated_ranges(self):
        return {"x": (0.0, 0.6)}

    def check(self, attempt):
        errors = [self.errors.get(name, 0) for name in attempt.names]
        if None in errors:
            return OutputCheck([Difference("y", None, None, why_unchecked="it is all zero")], 8)
        return OutputCheck([Difference("y", sum(errors), 1)], 8)

    def _timing(self, attempt, beside, ratios, rounds):
        self._spend(rounds)
        a, b = (
            ratios.get(one.title, math.prod(ratios.get(name, 1) for name in one.names))
            for one in (beside, attempt)
        )
        estimate = Estimate(b / a, (0.99 * b / a, 1.01 * b / a))
        a_cpu, b_cpu = ((one.settings.threads or 1) * 1000 for one in (beside, attempt))
        sides = SideTimes(1000 * a, a_cpu * a), SideTimes(1000 * b, b_cpu * b)
        return Timing(estimate, *sides, 9, [(1000 * a, 1000 * b)] * rounds, 0)

    def screen(self, attempt, beside):
        self.screened.append(attempt.title)
        return self.check(attempt), self._timing(attempt, beside, self.ratios | self.lucky, 1)

    def time(self, attempt, beside, rule, progress):
        self.timed.append((attempt.title, beside.title))
        return self._timing(attempt, beside, self.ratios, 4)


@pytest.fixture(autouse=True)
def no_other_provider(monkeypatch):
    monkeypatch.setattr(availability, "this_build", lambda: Build("1.32.0", [providers.CPU], {}))


def searches(benches, options, weights=(1,), afterwards_s=0):
    clock = benches[0].clock
    made = []
    for bench, weight in zip(benches, weights, strict=True):
        bench.clock = clock
        made.append(Search(bench, options, lambda _: None, weight, lambda: clock[0]))
    run_searches(made, options.budget_s, afterwards_s, lambda: clock[0])
    return made


def search(bench, names=("equal", "lossy", "arena", "memory-pattern"), **options):
    return searches([bench], SearchOptions(names, **options))[0].result()


def text_of(result, **more):
    found = ModelResult(result, 300, **more)
    return " ".join(console.plain(search_view.lead(found) + search_view.details(found)).split())


def attempt_called(result, title):
    return next(attempt for attempt in result.attempts if attempt.title == title)


def test_winners_are_combined_and_then_timed_afresh_against_the_baseline():
    bench = TableBench({"conv-affine": 0.8, "int8": 0.5, "int4": 0.7, "arena": 1.3})
    result = search(bench)
    assert (result.best.names, result.best.ratio) == (["conv-affine", "int8"], pytest.approx(0.4))
    assert ("conv-affine + int8", "conv-affine") in bench.timed
    assert bench.timed[-1] == ("conv-affine + int8", "baseline")
    assert "2.50× faster 1.00 ms → 400 µs per run CPU time 1.00 ms → 400 µs" in text_of(result)


def test_by_default_nothing_lossy_is_tried_and_one_line_says_how():
    bench = TableBench({"conv-affine": 0.8, "int8": 0.3})
    result = search(bench, ["lossless"])
    assert result.best.names == ["conv-affine"]
    assert not any("int" in title for title in bench.screened)
    assert "Lossy changes (int8, int4) were not tried. Allow them with" in text_of(result)


def test_by_default_a_rewrite_that_changes_the_outputs_cannot_win():
    result = search(TableBench({"conv-affine": 0.5}, {"conv-affine": 0.005}), ["lossless"])
    assert result.best.names == []


@pytest.mark.parametrize(
    ("chosen", "names", "best"),
    [(1, ["all"], []), (1, ["threads"], ["threads-2"]), (None, ["lossless"], ["threads-2"])],
)
def test_a_chosen_thread_count_stays_unless_threads_are_named(monkeypatch, chosen, names, best):
    monkeypatch.setattr(processes, "usable_cores", lambda: 2)
    result = search(TableBench({"threads-2": 0.6}, threads=chosen), names, is_for_a_program=True)
    assert result.best.names == best
    assert not best or "1.20 ms" in text_of(result)  # the CPU time


def test_the_range_of_static_int8_is_stated():
    assert "x from 0 to 0.6" in text_of(search(TableBench({"int8-static": 0.5})))


def test_changes_for_a_gpu_are_not_listed_on_a_cpu():
    assert "GPU" not in text_of(search(TableBench(), ["all"]))


def test_lucky_gains_are_not_combined_into_a_winner():
    result = search(TableBench(lucky={"arena": 0.94, "memory-pattern": 0.95, "onnxscript": 0.94}))
    assert result.best.names == []
    assert "No speed-up was proven" in text_of(result)


def test_a_change_that_adds_nothing_to_the_others_is_dropped():
    ratios = {"arena": 0.5, "conv-affine": 0.8, "arena + conv-affine": 0.5}
    result = search(TableBench(ratios))
    assert result.best.names == ["arena"]
    assert "no gain when combined" in text_of(result)


def test_a_gain_that_there_was_no_time_to_confirm_is_not_proven():
    result = search(TableBench({"conv-affine": 0.5}), ["conv-affine"], budget_s=2.5)
    assert result.best.names == []
    assert attempt_called(result, "conv-affine").verdict == "unclear"
    assert "looks faster, not confirmed" in text_of(result)


def test_the_error_limit_decides_whether_a_lossy_change_may_win():
    def best(max_error):
        bench = TableBench({"int4": 0.3, "conv-affine": 0.9}, {"int4": 0.2})
        return search(bench, max_error=max_error)

    assert best(0.01).best.names == ["conv-affine"]
    assert "int4 looks 3.70× faster, but its max error of 20% is over" in text_of(best(0.01))
    assert best(0.25).best.names == ["conv-affine", "int4"]


def test_a_change_whose_outputs_were_not_checked_cannot_win():
    result = search(TableBench({"int8": 0.3}, {"int8": None}), max_error=10)
    assert result.best.names == []
    assert "Not checked: y (it is all zero)" in text_of(result)


def test_a_change_of_scheduling_may_win_without_a_check():
    assert search(TableBench({"arena": 0.7}, {"arena": None})).best.names == ["arena"]


def test_a_combination_stays_within_the_error():
    bench = TableBench({"int8": 0.5, "conv-affine": 0.8}, {"int8": 0.007, "conv-affine": 0.007})
    assert search(bench).best.names == ["conv-affine"]


@pytest.mark.parametrize("build_s", [3, 7, 100])
def test_the_budget_includes_building(build_s):
    bench = TableBench({"conv-affine": 0.5, "int8": 0.6}, build_s=build_s)
    result = search(bench, budget_s=20)
    assert bench.clock[0] <= 22
    assert "the budget ran out" in text_of(result)
    assert "would need about" in text_of(result)


def test_lossless_changes_of_every_session_come_before_any_lossy_one():
    order, benches = [], [TableBench({"int8": 0.5}), TableBench()]
    for bench in benches:
        bench.screened = order
    searches(benches, SearchOptions(["all"]), [0.9, 0.1])
    is_lossy = ["int" in title for title in order]
    assert is_lossy == sorted(is_lossy)
    assert any(is_lossy)


@pytest.mark.parametrize(("ratios", "latest_s"), [({}, 14), ({"conv-affine": 0.5}, 10)])
def test_the_time_for_the_proof_is_kept_only_if_something_wins(ratios, latest_s):
    bench = TableBench(ratios, build_s=2)
    searches([bench], SearchOptions(["all"], 13), afterwards_s=5)
    assert latest_s - 4 < bench.clock[0] <= latest_s + 0.1


def test_int4_with_int8_arithmetic_comes_first_where_weights_are_streamed():
    product = node("m", 900, inputs="float[1,1,4096]", outputs="float[1,1,4096]")
    bench = TableBench(nodes=[product])
    search(bench, ["lossy"])
    assert bench.screened[0] == "int4-accuracy-4"


def test_a_removed_input_is_mentioned_beside_the_result():
    result = search(TableBench({"conv-affine": 0.5}, removed=("scale",)))
    assert "no longer accepts the optional input scale" in text_of(result)


@pytest.mark.parametrize(
    ("ratios", "sentence"),
    [({}, "Using it gains nothing."), ({"arena": 0.5}, "only from the session settings")],
)
def test_a_saved_copy_is_said_to_be_unchanged(ratios, sentence):
    text = text_of(search(TableBench(ratios)), saved=Path("best.onnx"))
    assert "The model did not change: best.onnx is a copy of the original." in text
    assert sentence in text


def test_without_the_extra_the_rest_is_tried(monkeypatch):
    lacking = [replace(one, needs=("absent",)) if one.needs else one for one in declared.CANDIDATES]
    monkeypatch.setattr(declared, "CANDIDATES", lacking)
    result = search(TableBench({"int8": 0.5}), ["all"])
    assert result.best.names == ["int8"]
    assert "pip install absent" in text_of(result)


def test_the_fallbacks_are_ever_more_exact():
    ratios = {"int4": 0.3, "int8": 0.5, "int8-per-channel": 0.6, "conv-affine": 0.9, "arena": 0.8}
    errors = {"int4": 0.3, "int8": 0.1, "int8-per-channel": 0.2}
    (found,) = searches([TableBench(ratios, errors)], SearchOptions(["all"], check=["true"]))
    assert [step.names[-1] for step in found.fallbacks()] == [
        "int4",
        "int8",
        "conv-affine",
        "arena",
    ]


def test_in_a_ranking_ties_share_a_rank_and_fewer_threads_win():
    bench = TableBench({"threads-2": 0.55, "threads-4": 0.54, "threads-8": 0.8}, threads=1)
    result = search(bench, ["providers", "threads"], threads=[1, 2, 4, 8])
    ranks = [(rank, attempt.title) for rank, attempt in result.ranked]
    assert ranks == [(1, "threads-2"), (1, "threads-4"), (3, "threads-8"), (4, "baseline")]


@pytest.fixture
def with_cuda(monkeypatch):
    monkeypatch.setattr(availability, "this_build", lambda: Build("1.32.0", [CUDA], {}))


@pytest.mark.parametrize(
    ("on_cuda_us", "error", "status"),
    [(900, 0, "ok"), (900, 0.03, "wrong-output"), (100, 0, "fell-to-cpu"), (0, 0, "fell-to-cpu")],
)
def test_only_a_provider_that_did_the_work_right_is_credited(with_cuda, on_cuda_us, error, status):
    nodes = [node("d", 1000 - on_cuda_us, "Det")]
    if on_cuda_us:
        nodes.append(node("m", on_cuda_us, on="CUDA"))
    bench = TableBench({"cuda": 0.5}, {"cuda": error}, nodes=nodes)
    result = search(bench, ["providers"], max_error=0.01)
    assert attempt_called(result, "cuda").status == status
    assert (result.best.title == "cuda") == (status == Status.OK)


def test_a_provider_that_wins_is_tuned_further_and_has_tf32_only_with_consent(with_cuda):
    bench = TableBench({"cuda": 0.5, "io-binding": 0.8}, nodes=[node("m", 900, on="CUDA")])
    best = search(bench, ["lossless"]).best
    assert (best.names, best.ratio) == (["cuda", "io-binding"], pytest.approx(0.4))
    assert best.settings.providers[CUDA] == {"use_tf32": "0"}


@pytest.mark.parametrize("count", range(2, 40))
def test_calibration_leaves_enough_inputs_for_the_check(count):
    numbers = calibration_numbers(count)
    assert 0 < len(set(numbers)) == len(numbers) < count
    assert count <= 8 or count - len(numbers) >= 8


@pytest.mark.parametrize(
    ("count", "run_s", "checked"), [(32, 0.001, 32), (32, 0.05, 20), (32, 3, 8), (5, 3, 5)]
)
def test_a_slow_model_is_still_checked_on_eight_input_sets(count, run_s, checked):
    assert count - len(skipped_numbers(count, run_s)) == checked


def test_slight_lossless_gains_wait_until_the_lossy_changes_are_tried():
    lucky = {"arena": 0.95, "memory-pattern": 0.95, "onnxscript": 0.95}
    bench = TableBench({"int8": 0.5, "conv-affine": 0.94}, lucky=lucky)
    result = search(bench, budget_s=300)
    assert bench.timed[0] == ("int8", "baseline")
    assert result.best.names == ["int8", "conv-affine"]
